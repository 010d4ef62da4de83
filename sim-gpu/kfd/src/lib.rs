//! Presents the simulated GPU to unmodified ROCr as the kernel driver.
