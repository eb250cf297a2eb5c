//! Steps that do a lot of honest work.

use std::io::Write;

use neuron_sdk::{Ctx, Result, Value, json};

use crate::{Step, work};

pub fn perform(ctx: &Ctx, step: &Step) -> Result<Option<Value>> {
    Ok(Some(match step.op.as_str() {
        "sum_jsonl" => {
            let (lines, sum) = work::sum_jsonl(ctx.open(step.text("path"))?)?;
            json!({"lines": lines, "sum": sum})
        }
        "compute" => work::count_primes(step.get("limit")).into(),
        "write_mb" => {
            let chunk_bytes = step.get::<Option<_>>("chunk_bytes").unwrap_or(1 << 20);
            let mut file = ctx.create(step.text("path"))?;
            work::fill(&mut file, step.get::<u64>("mb") << 20, chunk_bytes)?;
            file.flush()?.into()
        }
        "write_files" => {
            let (dir, bytes) = (step.text("dir"), vec![b'x'; step.get("bytes")]);
            let write = |number: u64| ctx.write(format!("{dir}/{number:06}"), &bytes);
            (0..step.get("count")).try_for_each(write)?.into()
        }
        "rename_files" => {
            let (dir, suffix) = (step.text("dir"), step.text("suffix"));
            let names = ctx.list(&dir)?;
            for name in &names {
                ctx.rename(format!("{dir}/{name}"), format!("{dir}/{name}{suffix}"))?;
            }
            names.len().into()
        }
        "read_files" => {
            let (mut files, mut bytes) = (0u64, 0u64);
            for entry in ctx.walk(step.text("dir"), &[])? {
                files += 1;
                bytes += ctx.read(entry?.path)?.len() as u64;
            }
            json!({"files": files, "bytes": bytes})
        }
        "download" => {
            let mut response = ctx.http("GET", step.text("url")).stream()?;
            std::io::copy(&mut response, &mut std::io::sink())?.into()
        }
        "requests" => {
            let (url, mut ok, mut bytes) = (step.text("url"), 0u64, 0u64);
            for _ in 0..step.get::<u64>("count") {
                let response = ctx.http("GET", &url).send()?;
                ok += u64::from(response.is_success());
                bytes += response.body.len() as u64;
            }
            json!({"ok": ok, "bytes": bytes})
        }
        _ => return Ok(None),
    }))
}
