//! For generated scenarios, whose author wants a say in how their steps are taken.

use futures::future::LocalBoxFuture;

use crate::{
    steps::Step,
    world::{StepError, World},
};

pub trait StepRunner {
    /// Takes the place of [`Step::perform`] for the step with that index.
    fn perform<'a>(
        &'a self,
        index: usize,
        step: &'a Step,
        world: &'a mut World,
    ) -> LocalBoxFuture<'a, Result<(), StepError>>;
}
