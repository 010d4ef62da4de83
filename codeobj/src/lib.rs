//! AMD GPU code objects: kernels, metadata and source lines.
