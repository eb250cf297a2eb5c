//! Steps on files through `std::fs`, and so through `wasi:filesystem`.

use std::{
    env,
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    mem,
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use neuron_sdk::{Result, Value, json};

use crate::{Step, files};

pub fn perform(step: &Step) -> Result<Value> {
    let (path, from, to) = (|| step.text("path"), || step.text("from"), || step.text("to"));
    let for_writing = || File::options().write(true).open(path());
    Ok(match step.op.as_str() {
        "read" => String::from_utf8_lossy(&fs::read(path())?).into(),
        "write" => fs::write(path(), step.text("text"))?.into(),
        "append" => {
            let mut file = File::options().append(true).create(true).open(path())?;
            file.write_all(step.text("text").as_bytes())?.into()
        }
        "open" => {
            let mode = files::options(&step.get::<Vec<_>>("mode"));
            let mut file = (File::options().read(mode.read).write(mode.write).append(mode.append))
                .create(mode.create)
                .create_new(mode.create_new)
                .truncate(mode.truncate)
                .open(path())?;
            let actions = step.get_or_default::<Vec<_>>("then").into_iter();
            actions.map(|action| files::act(&mut file, action)).collect::<Result<_>>()?
        }
        "list" => fs::read_dir(path())?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect::<Result<_>>()?,
        "stat" => {
            let stat =
                if step.get_or_default("link") { fs::symlink_metadata } else { fs::metadata };
            let about = stat(path())?;
            let mtime = about.modified()?.duration_since(UNIX_EPOCH)?.as_secs();
            let (is_dir, is_link) = (about.is_dir(), about.is_symlink());
            json!({"size": about.len(), "mtime": mtime, "is_dir": is_dir, "is_link": is_link})
        }
        "exists" => fs::exists(path())?.into(),
        "mkdir" if step.get_or_default("parents") => fs::create_dir_all(path())?.into(),
        "mkdir" => fs::create_dir(path())?.into(),
        "rename" => fs::rename(from(), to())?.into(),
        "remove" => fs::remove_file(path())?.into(),
        "remove_dir" => fs::remove_dir(path())?.into(),
        "remove_all" => fs::remove_dir_all(path())?.into(),
        "chdir" => env::set_current_dir(path())?.into(),
        "read_link" => fs::read_link(path())?.to_string_lossy().into(),
        "canonical" => fs::canonicalize(path())?.to_string_lossy().into(),
        "copy" => fs::copy(from(), to()).map(drop)?.into(),
        #[expect(deprecated, reason = "it is the only stable way to make a link on WASI")]
        "symlink" => fs::soft_link(from(), to())?.into(),
        "hard_link" => fs::hard_link(from(), to())?.into(),
        "resize" => for_writing()?.set_len(step.get("size"))?.into(),
        "touch" => {
            for_writing()?.set_modified(UNIX_EPOCH + Duration::from_secs(step.get("mtime")))?.into()
        }
        "sum_jsonl" => sum(File::open(path())?, step.get_or_default("skip"))?.into(),
        "read_files" => {
            let (files, bytes) = read_files(step.text("dir").as_ref())?;
            json!({"files": files, "bytes": bytes})
        }
        "handle_flood" => loop {
            mem::forget(File::open(path())?);
        },
        _ => panic!("`std::fs` has no step `{}`", step.op),
    })
}

fn sum(file: File, skips_bad_lines: bool) -> Result<i64> {
    let mut sum = 0;
    for line in BufReader::new(file).lines() {
        match serde_json::from_str::<Value>(&line?) {
            Err(_) if skips_bad_lines => {}
            parsed => sum += parsed?["value"].as_i64().unwrap_or(0),
        }
    }
    Ok(sum)
}

fn read_files(dir: &Path) -> Result<(u64, u64)> {
    fs::read_dir(dir)?.try_fold((0, 0), |(files, bytes), entry| {
        let entry = entry?;
        let found = match entry.file_type()?.is_dir() {
            true => read_files(&entry.path())?,
            false => (1, fs::read(entry.path())?.len() as u64),
        };
        Ok((files + found.0, bytes + found.1))
    })
}
