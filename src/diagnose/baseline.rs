//! What got slower, or changed, since an earlier run.
