//! Whole-product tests, snapshots and loom models.
