//! Dynamic resource allocation: the quota that a pod's devices are charged to. Kubernetes makes the
//! claims and allocates the devices.

mod selector;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::{
    core::v1::PodResourceClaim,
    resource::v1::{
        Device, DeviceClass, DeviceRequest, DeviceSelector, ExactDeviceRequest,
        ResourceClaimTemplate, ResourceSlice,
    },
};
use kube::{Client, ResourceExt};
use selector::InvalidSelector;
pub use selector::Selector;

use crate::{
    api::{Quantity, ResourceList, pod_resources::combine},
    config::{DeviceClassMapping, DeviceCounter},
    runtime::{Key, Store, Watch},
};

/// They are watched only if the configuration maps some class.
#[derive(Clone, Default)]
pub struct DeviceStores {
    pub classes: Store<DeviceClass>,
    pub templates: Store<ResourceClaimTemplate>,
    pub slices: Store<ResourceSlice>,
}

/// Why a pod's claims cannot be charged.
#[derive(Debug, thiserror::Error)]
pub enum Unchargeable {
    #[error("resourceClaims need resources.deviceClassMappings and the gate KueueDRAIntegration")]
    NotConfigured,
    #[error("the claim {0} names a ResourceClaim, but only a ResourceClaimTemplate is supported")]
    SharedClaim(String),
    #[error("ResourceClaimTemplate {0} doesn't exist")]
    NoTemplate(String),
    #[error("the device request {request} uses {feature}, which is not supported")]
    Unsupported {
        request: String,
        feature: &'static str,
    },
    #[error("DeviceClass {0} is not in resources.deviceClassMappings")]
    Unmapped(String),
    #[error("DeviceClass {0} doesn't exist")]
    NoClass(String),
    #[error(transparent)]
    Selector(#[from] InvalidSelector),
    #[error("fewer than {count} devices of DeviceClass {class} match the request's selectors")]
    TooFew { class: String, count: i64 },
    #[error("no matching device consumes the counter {0}")]
    NoCounter(String),
}

fn compile<'a>(
    selectors: impl IntoIterator<Item = &'a DeviceSelector>,
) -> Result<Vec<Selector>, InvalidSelector> {
    let expressions = selectors.into_iter().filter_map(|it| it.cel.as_ref());
    expressions
        .map(|it| Selector::compile(&it.expression))
        .collect()
}

fn exactly(request: &DeviceRequest) -> Result<&ExactDeviceRequest, Unchargeable> {
    let feature = match &request.exactly {
        None => "firstAvailable",
        Some(it) if it.allocation_mode.as_deref() == Some("All") => "allocationMode All",
        Some(it) if it.admin_access == Some(true) => "adminAccess",
        Some(it) => return Ok(it),
    };
    Err(Unchargeable::Unsupported {
        request: request.name.clone(),
        feature,
    })
}

fn mappings_of<'a>(class: &str, mappings: &'a [DeviceClassMapping]) -> Vec<&'a DeviceClassMapping> {
    (mappings.iter())
        .filter(|it| it.device_class_names.iter().any(|it| it == class))
        .collect()
}

fn matching<'a>(
    slices: &'a [Arc<ResourceSlice>],
    selectors: &'a [Selector],
) -> impl Iterator<Item = &'a Device> {
    slices.iter().flat_map(|slice| {
        let devices = slice.spec.devices.iter().flatten();
        devices.filter(|device| {
            selectors
                .iter()
                .all(|it| it.matches(&slice.spec.driver, device))
        })
    })
}

impl DeviceStores {
    pub fn watches(&self, client: &Client) -> [BoxFuture<'static, ()>; 3] {
        // Kubernetes serves these kinds from 1.34.
        [
            Watch::new(client.clone(), self.classes.clone())
                .optional(true)
                .run()
                .boxed(),
            Watch::new(client.clone(), self.templates.clone())
                .optional(true)
                .run()
                .boxed(),
            Watch::new(client.clone(), self.slices.clone())
                .optional(true)
                .run()
                .boxed(),
        ]
    }

    /// The class that provides an extended resource. Kubernetes takes the newest.
    pub fn class_of(&self, resource: &str) -> Option<Arc<DeviceClass>> {
        let mut classes = if resource.contains('/') {
            self.classes.all()
        } else {
            Vec::new()
        };
        classes.retain(|it| it.spec.extended_resource_name.as_deref() == Some(resource));
        classes
            .into_iter()
            .rev()
            .max_by_key(|it| it.creation_timestamp())
    }

    /// Moves each extended resource that a mapped class provides to the name of that mapping.
    pub fn map_extended(
        &self,
        requests: ResourceList,
        mappings: &[DeviceClassMapping],
    ) -> ResourceList {
        if mappings.is_empty() {
            return requests;
        }
        let mut mapped = ResourceList::new();
        for (resource, amount) in requests {
            let of_class = self
                .class_of(&resource)
                .map(|it| mappings_of(&it.name_any(), mappings));
            let mapping = of_class
                .into_iter()
                .flatten()
                .find(|it| it.sources.is_empty());
            let name = mapping.map_or(resource, |it| it.name.clone());
            combine(
                &mut mapped,
                &ResourceList::from_iter([(name, amount)]),
                Quantity::plus,
            );
        }
        mapped
    }

    /// What one pod with these claims is charged.
    pub fn charge(
        &self,
        namespace: &str,
        claims: &[PodResourceClaim],
        mappings: &[DeviceClassMapping],
    ) -> Result<ResourceList, Unchargeable> {
        let mut total = ResourceList::new();
        for claim in claims {
            let name = (claim.resource_claim_template_name.as_ref())
                .ok_or_else(|| Unchargeable::SharedClaim(claim.name.clone()))?;
            if mappings.is_empty() {
                return Err(Unchargeable::NotConfigured);
            }
            let template = (self.templates.get(&Key::new(namespace, name)))
                .ok_or_else(|| Unchargeable::NoTemplate(name.clone()))?;
            for request in template
                .spec
                .spec
                .devices
                .iter()
                .flat_map(|it| it.requests.iter().flatten())
            {
                combine(
                    &mut total,
                    &self.charge_request(exactly(request)?, mappings)?,
                    Quantity::plus,
                );
            }
        }
        Ok(total)
    }

    fn charge_request(
        &self,
        request: &ExactDeviceRequest,
        mappings: &[DeviceClassMapping],
    ) -> Result<ResourceList, Unchargeable> {
        let (class, count) = (
            &request.device_class_name,
            request.count.unwrap_or(1).max(1),
        );
        let mappings = mappings_of(class, mappings);
        if mappings.is_empty() {
            return Err(Unchargeable::Unmapped(class.clone()));
        }
        if request.selectors.as_ref().is_some_and(|it| !it.is_empty()) {
            let (slices, selectors) = (self.current_slices(), self.selectors(request, None)?);
            let before_last = usize::try_from(count - 1).unwrap_or(usize::MAX);
            if matching(&slices, &selectors).nth(before_last).is_none() {
                return Err(Unchargeable::TooFew {
                    class: class.clone(),
                    count,
                });
            }
        }
        let charge = |mapping: &DeviceClassMapping| {
            let each = match mapping.sources.first() {
                Some(source) => self.largest(request, &source.counter)?,
                None => Quantity::ONE,
            };
            Ok((
                mapping.name.clone(),
                each.times(Quantity::from_amount("devices", count.into())),
            ))
        };
        mappings.into_iter().map(charge).collect()
    }

    fn selectors(
        &self,
        request: &ExactDeviceRequest,
        more: Option<&DeviceSelector>,
    ) -> Result<Vec<Selector>, Unchargeable> {
        let name = &request.device_class_name;
        let class =
            (self.classes.named(name)).ok_or_else(|| Unchargeable::NoClass(name.clone()))?;
        let own = [&class.spec.selectors, &request.selectors]
            .into_iter()
            .flatten()
            .flatten();
        Ok(compile(own.chain(more))?)
    }

    /// Any of the matching devices may be allocated, so the most that one consumes is charged.
    fn largest(
        &self,
        request: &ExactDeviceRequest,
        counter: &DeviceCounter,
    ) -> Result<Quantity, Unchargeable> {
        let (mut slices, selectors) = (
            self.current_slices(),
            self.selectors(request, Some(&counter.device_selector))?,
        );
        slices.retain(|it| it.spec.driver == counter.driver);
        let consumed =
            matching(&slices, &selectors).flat_map(|it| it.consumes_counters.iter().flatten());
        let amounts = consumed.filter_map(|it| {
            it.counters
                .get(&counter.name)?
                .value
                .0
                .parse::<Quantity>()
                .ok()
        });
        amounts
            .max()
            .ok_or_else(|| Unchargeable::NoCounter(counter.name.clone()))
    }

    /// The slices of each pool's newest generation. Older ones are about to be deleted.
    fn current_slices(&self) -> Vec<Arc<ResourceSlice>> {
        let (mut slices, mut newest) = (self.slices.all(), HashMap::new());
        let pool = |it: &ResourceSlice| (it.spec.driver.clone(), it.spec.pool.name.clone());
        for slice in &slices {
            let generation = newest.entry(pool(slice)).or_insert(i64::MIN);
            *generation = slice.spec.pool.generation.max(*generation);
        }
        slices.retain(|it| newest.get(&pool(it)) == Some(&it.spec.pool.generation));
        slices
    }
}
