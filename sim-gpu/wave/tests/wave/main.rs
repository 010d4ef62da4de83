mod device;
mod hip;
mod matmul;
mod opcodes;
mod programs;
mod sandbox;
