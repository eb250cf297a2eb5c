//! What the first call of a neuron would ask about, so that its install can ask it too.

use std::sync::Arc;

use neuron_core::{Bundle, Json, Result};
use neuron_governance::FirstCall;
use neuron_policy::{Call, Stage};

use crate::call::{BoundCall, CallTree};
use crate::request::Request;

/// Without [`CallOptions::first_input`](crate::CallOptions::first_input), only the paths and hosts
/// that the manifest spells out are known.
pub(super) async fn foresee(request: &Arc<Request>, bundle: &Bundle) -> Result<FirstCall> {
    let bundle = bundle.clone();
    let neuron = request.blocking(move |host| host.0.registry.as_if_approved(bundle)).await?;
    let (tree, target) = CallTree::resolve(request.clone(), neuron).await?;
    let call = match &request.options.first_input {
        Some(input) => {
            let bound = BoundCall::of_root(tree, target, Json::parse(input.clone())?).await;
            bound.map_err(|error| error.at("the input of the first call"))?
        }
        None => BoundCall::without_input(tree, target),
    };
    call.find_exposure(Default::default()).await?;
    let callees = call.callees();
    let question = Call { allow: &[], ..call.question(Stage::Run, &callees) };
    request.host.0.governance.first_call(&question).await
}
