//! Questions that passes ask of a graph in the value stage.

pub(crate) mod cost;
pub(crate) mod independence;
pub(crate) mod liveness;
pub(crate) mod positions;
pub(crate) mod recurrence;
pub(crate) mod typical;
