//! Steps on files.

use std::{
    io::{Read, Seek, SeekFrom, Write},
    time::UNIX_EPOCH,
};

use neuron_sdk::{Ctx, Entry, OpenOptions, Result, Value, json};
use serde::Deserialize;

use crate::Step;

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    Read,
    Write,
    Append,
    Create,
    Exclusive,
    Truncate,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Read(u64),
    Write(String),
    Seek(u64),
    SeekBy(i64),
    SeekEnd(i64),
    Flush,
}

pub fn perform(ctx: &Ctx, step: &Step) -> Result<Option<Value>> {
    let path = || step.text("path");
    Ok(Some(match step.op.as_str() {
        "read" => String::from_utf8_lossy(&ctx.read(path())?).into(),
        "write" => ctx.write(path(), step.text("text"))?.into(),
        "append" => ctx.append(path())?.write_all(step.text("text").as_bytes())?.into(),
        "open" => {
            let mut file = ctx.open_with(path(), options(&step.get::<Vec<_>>("mode")))?;
            let actions = step.get_or_default::<Vec<_>>("then").into_iter();
            actions.map(|action| act(&mut file, action)).collect::<Result<_>>()?
        }
        "list" => ctx.list(path())?.into(),
        "walk" => {
            let skip_dirs: Vec<String> = step.get_or_default("skip_dirs");
            let skip_dirs: Vec<_> = skip_dirs.iter().map(String::as_str).collect();
            ctx.walk(path(), &skip_dirs)?.map(|entry| Ok(entry?.path)).collect::<Result<_>>()?
        }
        "stat" => {
            let Entry { name, path, size, modified, is_dir } = ctx.stat(path())?;
            let mtime = modified.duration_since(UNIX_EPOCH)?.as_secs_f64();
            json!({"name": name, "path": path, "size": size, "mtime": mtime, "is_dir": is_dir})
        }
        "exists" => ctx.exists(path())?.into(),
        "mkdir" if step.get_or_default("parents") => ctx.mkdir_all(path())?.into(),
        "mkdir" => ctx.mkdir(path())?.into(),
        "rename" if step.get_or_default("overwrite") => {
            ctx.rename_over(step.text("from"), step.text("to"))?.into()
        }
        "rename" => ctx.rename(step.text("from"), step.text("to"))?.into(),
        "remove" => ctx.remove(path())?.into(),
        _ => return Ok(None),
    }))
}

pub fn options(mode: &[Flag]) -> OpenOptions {
    OpenOptions {
        read: mode.contains(&Flag::Read),
        write: mode.contains(&Flag::Write),
        append: mode.contains(&Flag::Append),
        create: mode.contains(&Flag::Create),
        create_new: mode.contains(&Flag::Exclusive),
        truncate: mode.contains(&Flag::Truncate),
    }
}

pub fn act(file: &mut (impl Read + Write + Seek), action: Action) -> Result<Value> {
    Ok(match action {
        Action::Read(count) => {
            let mut bytes = Vec::new();
            file.take(count).read_to_end(&mut bytes)?;
            String::from_utf8_lossy(&bytes).into()
        }
        Action::Write(text) => file.write_all(text.as_bytes())?.into(),
        Action::Seek(to) => file.seek(SeekFrom::Start(to))?.into(),
        Action::SeekBy(by) => file.seek(SeekFrom::Current(by))?.into(),
        Action::SeekEnd(by) => file.seek(SeekFrom::End(by))?.into(),
        Action::Flush => file.flush()?.into(),
    })
}
