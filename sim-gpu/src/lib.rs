//! A simulated AMD GPU: memory, queues, command processor and trace unit.
