//! Lets `explore` and `rehearse` control how the steps of their generated scenarios run.

use futures::future::LocalBoxFuture;

use crate::{
    steps::Step,
    world::{StepError, World},
};

/// Runs the steps of a generated scenario.
pub trait StepRunner {
    /// Is called instead of [`Step::perform`] for the step at `index`.
    fn perform<'a>(
        &'a self,
        index: usize,
        step: &'a Step,
        world: &'a mut World,
    ) -> LocalBoxFuture<'a, Result<(), StepError>>;
}
