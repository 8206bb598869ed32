//! From job logs to causes and culprits.
