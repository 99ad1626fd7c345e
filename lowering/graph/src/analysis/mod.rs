//! Questions that passes ask of a graph.

pub(crate) mod cost;
pub(crate) mod independence;
pub(crate) mod liveness;
pub(crate) mod positions;
pub(crate) mod recurrence;
pub(crate) mod stores;
pub(crate) mod typical;
