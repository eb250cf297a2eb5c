//! The interface `png`, which compresses a picture several times faster than the guest can.

use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use png::{ColorType, DeflateCompression, Filter, StreamWriter};
use wasmtime::component::{Linker, Resource, ResourceType};
use wasmtime::{Result, StoreContextMut, bail, ensure};

use super::charge_fuel;
use crate::quota::Charge;
use crate::state::State;
use crate::wasi::define;

/// A row is compressed in one go, so a wider one would keep the call from being stopped.
const MAX_WIDTH: u32 = 8192;
/// The call's clocks are checked after this many bytes, or this many rows if those are narrow.
const STEP_BYTES: usize = 4 << 10;
const STEP_ROWS: usize = 32;
/// This covers the compressor's tables, one chunk and three rows.
const ENCODER_BYTES: usize = 640 << 10;
/// These two are Pillow's defaults.
const CHUNK_BYTES: usize = 64 << 10;
const LEVEL: u8 = 6;

struct Encoder {
    /// `None` once the last row has come.
    rows: Option<StreamWriter<'static, Output>>,
    bytes_to_come: u64,
    step_bytes: usize,
    output: Output,
    _memory: Charge,
}

/// The chunks that the guest has not been given yet. The library owns its writer, so this is shared.
#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Output {
    fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock())
    }
}

impl Write for Output {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        self.0.lock().write(more)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    let mut png = linker.instance("neuron:host/png@1.1.0")?;
    png.resource("encoder", ResourceType::host::<Encoder>(), |mut store, handle| {
        Ok(store.data_mut().handles.delete(Resource::<Encoder>::new_own(handle)).map(drop)?)
    })?;
    define(&mut png, "new-encoder", |state, (width, height, channels)| {
        let encoder = begin(state, width, height, channels)?;
        Ok((state.handles.push(encoder)?,))
    })?;
    png.func_wrap_async("[method]encoder.add", |store, (encoder, rows)| {
        Box::new(async move { Ok((add(store, encoder, rows).await?,)) })
    })
}

fn begin(state: &State, width: u32, height: u32, channels: u8) -> Result<Encoder> {
    ensure!(width <= MAX_WIDTH, "the PNG encoder takes rows of up to {MAX_WIDTH} pixels");
    let memory = state.memory.charge_kept(ENCODER_BYTES)?;
    let output = Output::default();
    let mut settings = png::Encoder::new(output.clone(), width, height);
    settings.set_color(match channels {
        1 => ColorType::Grayscale,
        2 => ColorType::GrayscaleAlpha,
        3 => ColorType::Rgb,
        4 => ColorType::Rgba,
        _ => bail!("a pixel of a PNG file has one to four channels"),
    });
    settings.set_deflate_compression(DeflateCompression::Level(LEVEL));
    settings.set_filter(Filter::Adaptive);
    let rows = settings.write_header()?.into_stream_writer_with_size(CHUNK_BYTES)?;
    // Pillow writes its own header.
    output.take();
    let row_bytes = width as usize * usize::from(channels);
    let bytes_to_come = row_bytes as u64 * u64::from(height);
    let step_bytes = STEP_BYTES.min(STEP_ROWS * row_bytes);
    Ok(Encoder { rows: Some(rows), bytes_to_come, step_bytes, output, _memory: memory })
}

async fn add(
    mut store: StoreContextMut<'_, State>,
    encoder: Resource<Encoder>,
    more: Vec<u8>,
) -> Result<Vec<u8>> {
    charge_fuel(&mut store, more.len()).await?;
    let state = store.data_mut();
    // Noise does not shrink, so the chunks may be as large as the rows.
    let _memory = state.memory.charge_kept(2 * more.len())?;
    let Encoder { rows, bytes_to_come, step_bytes, output, .. } =
        state.handles.get_mut(&encoder)?;
    let (Some(writer), Some(left)) = (rows.as_mut(), bytes_to_come.checked_sub(more.len() as u64))
    else {
        bail!("the PNG encoder was given more rows than the picture has");
    };
    for step in more.chunks(*step_bytes) {
        writer.write_all(step)?;
        state.meter.checkpoint().await?;
    }
    *bytes_to_come = left;
    if let Some(writer) = rows.take_if(|_| left == 0) {
        writer.finish()?;
    }
    Ok(output.take())
}
