mod device;
mod hip;
mod matmul;
mod programs;
