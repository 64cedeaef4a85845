//! A trial, which is one measurement of one implementation on its own control plane.

use std::{cell::Cell, rc::Rc};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::{
    BenchError, Figures, Load, Options, backlog, churn, contention, floor, idle, objects, recovery,
    topology,
};
use crate::{
    backend::{Cluster, ClusterSpec, RunContext, kind::KindConfig},
    client::{Api, ApiError, Filter, Write},
    implementation::Target,
    util::{timeout, version::VersionSpec},
};
use kueue_conformance_checks::{Kind, Object, describe_duration, kind};

pub struct Contender {
    pub name: String,
    /// For the floor this is the reference controller, whose CRDs it uses.
    pub target: Rc<Target>,
    pub is_floor: bool,
    pub scale: f64,
}

impl Contender {
    pub fn supports(&self, load: Load) -> bool {
        match load {
            Load::Backlog | Load::Churn => true,
            Load::Topology => !self.is_floor && self.target.capabilities.contains("topology"),
            _ => !self.is_floor,
        }
    }
}

pub struct Trial<'a> {
    pub contender: &'a Contender,
    pub cluster: Cluster,
    /// How many requests of one kind the benchmark has in flight.
    pub clients: usize,
    /// The numbers of accepted and of refused writes that the benchmark made as load. They are not
    /// counted against the implementation.
    pub own_writes: Cell<[u64; 2]>,
}

impl<'a> Trial<'a> {
    pub async fn start(
        contender: &'a Contender,
        kubernetes: VersionSpec,
        load: Load,
        options: &Options,
        context: &Rc<RunContext>,
    ) -> Result<Self, BenchError> {
        let cluster_spec = ClusterSpec {
            has_job_crds: false,
            kubernetes,
            gates: String::new(),
            quick_node_loss: false,
            proxied: false,
            kind_config: KindConfig::default(),
            target: contender.target.clone(),
        };
        let qps = options.qps.get();
        let mut settings = json!({"clientConnection": {"qps": qps, "burst": 2 * u32::from(qps)}});
        if load == Load::Contention {
            let strategies = ["LessThanOrEqualToFinalShare", "LessThanInitialShare"];
            settings["fairSharing"] = json!({ "preemptionStrategies": strategies });
        }
        let cluster = Cluster::start(cluster_spec, &settings, context.clone()).await?;
        // Stop Kubernetes' controllers, because creating pods would cost more than everything that
        // is measured.
        cluster.stop_controllers().await?;
        if contender.is_floor {
            floor::detach_manager(&cluster.api).await?;
        }
        Ok(Self {
            contender,
            cluster,
            clients: options.clients.get().into(),
            own_writes: Cell::default(),
        })
    }

    pub async fn measure(&self, load: Load) -> Result<Figures, BenchError> {
        let figures = async {
            match load {
                Load::Backlog => backlog::measure(self).await,
                Load::Churn => churn::measure(self).await,
                Load::Contention => contention::measure(self).await,
                Load::Idle => idle::measure(self).await,
                Load::Topology => topology::measure(self).await,
                Load::Recovery => recovery::measure(self).await,
            }
        };
        tokio::select! {
            biased;
            cause = self.cluster.failure_signal.cause() => Err(BenchError::Broken(cause)),
            figures = figures => figures,
        }
    }

    pub fn api(&self) -> &Api {
        &self.cluster.api
    }

    pub fn scaled(&self, count: u32) -> usize {
        ((f64::from(count) * self.contender.scale).round() as usize).max(1)
    }

    pub async fn write(&self, how: Write, kind: Kind, object: Value) -> Result<Value, ApiError> {
        let answer = self.api().write(how, kind, object).await;
        if kind != kind::NODE {
            let mut writes = self.own_writes.get();
            writes[usize::from(answer.is_err())] += 1;
            self.own_writes.set(writes);
        }
        answer
    }

    pub async fn write_all(
        &self,
        how: Write,
        kind: Kind,
        objects: impl Iterator<Item = Value>,
    ) -> Result<(), BenchError> {
        let write = async |object| Ok(self.write(how, kind, object).await.map(drop)?);
        let objects = stream::iter(objects).map(Ok);
        objects.try_for_each_concurrent(self.clients, write).await
    }

    pub async fn create_queues(&self, quota: Value, settings: Value) -> Result<(), BenchError> {
        self.create_many_queues(objects::QUEUES, quota, settings)
            .await
    }

    /// Creates the queues, and waits until the implementation has seen them all. The floor needs
    /// its manager only for this, so that manager is then killed.
    pub async fn create_many_queues(
        &self,
        count: usize,
        quota: Value,
        settings: Value,
    ) -> Result<(), BenchError> {
        let (api, limit) = (self.api(), self.cluster.timeouts.expectation());
        api.write(Write::Create, kind::NAMESPACE, objects::namespace())
            .await?;
        if api.get(kind::FLAVOR, "", objects::FLAVOR).await?.is_none() {
            api.write(Write::Create, kind::FLAVOR, objects::flavor())
                .await?;
        }
        let queues = (0..count).map(|at| objects::cluster_queue(at, &quota, &settings));
        self.write_all(Write::Create, kind::CLUSTER_QUEUE, queues)
            .await?;
        let queues = (0..count).map(objects::local_queue);
        self.write_all(Write::Create, kind::LOCAL_QUEUE, queues)
            .await?;
        for kind in [kind::CLUSTER_QUEUE, kind::LOCAL_QUEUE] {
            let are_seen = async || {
                let queues = api.list(kind, &Filter::default()).await?.items;
                match queues.iter().all(|it| it.condition("Active").is_some()) {
                    true => Ok(()),
                    false => Err(BenchError::Stalled(
                        describe_duration(limit),
                        "the status of the queues",
                    )),
                }
            };
            timeout::poll(limit, are_seen).await?;
        }
        if self.contender.is_floor {
            self.cluster.manager.lock().await.kill().await?;
        }
        Ok(())
    }
}
