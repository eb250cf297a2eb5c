//! Does what its first argument says, with the standard library alone.

#[cfg(target_env = "p2")]
mod fetch;

use std::error::Error;
use std::hint::black_box;
use std::time::Duration;
use std::{env, fs, io, process, thread};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => {}
        ["args", ref rest @ ..] => print!("{rest:?}"),
        ["env", name] => print!("{}", env::var(name)?),
        ["cat"] => drop(io::copy(&mut io::stdin(), &mut io::stdout())?),
        ["cat", path] => print!("{}", fs::read_to_string(path)?),
        ["write", path, status] => {
            fs::write(path, io::read_to_string(io::stdin())?)?;
            process::exit(status.parse()?);
        }
        ["exit", status] => {
            eprintln!("giving up");
            process::exit(status.parse()?);
        }
        ["latin-1"] => io::Write::write_all(&mut io::stdout(), b"caf\xe9")?,
        ["spin"] => loop {
            black_box(());
        },
        ["sleep"] => thread::sleep(Duration::from_secs(3600)),
        ["grow"] => loop {
            black_box(vec![1u8; 1 << 20].leak());
        },
        ["shout"] => loop {
            println!("{:1000}", "");
        },
        ["fill", path] => drop(io::copy(&mut io::repeat(1), &mut fs::File::create(path)?)?),
        ["hoard", path] => loop {
            std::mem::forget(fs::File::open(path)?);
        },
        ["recurse"] => drop(recurse(0)),
        ["crash"] => process::abort(),
        ["connect", address] => drop(std::net::TcpStream::connect(address)?),
        #[cfg(target_env = "p2")]
        ["fetch", method, url] => fetch::fetch(method, url)?,
        _ => return Err("unknown command".into()),
    }
    Ok(())
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}
