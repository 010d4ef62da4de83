//! The tests of code objects and names, as one program.

mod llvm;
