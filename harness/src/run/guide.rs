//! For generated scenarios, whose author wants a say in how their steps are taken.

use futures::future::LocalBoxFuture;

use crate::{
    steps::Step,
    world::{Halt, Stage},
};

pub trait Guide {
    /// Takes the place of [`Step::perform`] for the step with that index.
    fn perform<'a>(
        &'a self,
        index: usize,
        step: &'a Step,
        stage: &'a mut Stage,
    ) -> LocalBoxFuture<'a, Result<(), Halt>>;
}
