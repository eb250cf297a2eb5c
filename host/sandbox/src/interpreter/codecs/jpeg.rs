//! The interface `jpeg`: the codec that the data stack's Pillow was built without.
//!
//! Both libraries are built with `unsafe` forbidden.

use std::io::{self, BufWriter, Cursor, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use jpeg_encoder::{
    ChromaSubsamplingMethod, ColorType, Encoder, QuantizationTableType, SamplingFactor,
};
use tokio_util::sync::CancellationToken;
use wasmtime::component::{Linker, Resource, ResourceType};
use wasmtime::{Result, StoreContextMut};
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::charge_fuel;
use crate::quota::{Charge, thread_cpu};
use crate::state::State;
use crate::wasi::define;

/// A progressive or optimised file is held whole, as coefficients of this many bytes.
const COEFFICIENT_BYTES: usize = 2;
/// Room in a file, for each row and each column, for the headers and for filling up whole blocks.
const PADDING_BYTES: usize = 128;

/// The bytes, or what is wrong.
type Outcome = std::result::Result<Vec<u8>, String>;
/// Quality, sampling, whether progressive, whether optimised, and quantisation tables.
type Settings = (u8, (u8, u8), bool, bool, Vec<Vec<u16>>);

/// Rows of pixels that wait to be encoded. A photograph is more than one call can carry.
struct Pixels {
    bytes: Vec<u8>,
    memory: Charge,
}

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    let mut jpeg = linker.instance("neuron:host/jpeg@1.1.0")?;
    jpeg.func_wrap_async("decode", |store, (file, mode, scale): (Vec<u8>, String, u8)| {
        Box::new(async move { Ok((decode(store, file, &mode, scale).await?,)) })
    })?;

    jpeg.resource("pixels", ResourceType::host::<Pixels>(), |mut store, handle| {
        Ok(store.data_mut().handles.delete(Resource::<Pixels>::new_own(handle)).map(drop)?)
    })?;
    define(&mut jpeg, "new-pixels", |state, ()| {
        let pixels = Pixels { bytes: Vec::new(), memory: state.memory.charge_kept(0)? };
        Ok((state.handles.push(pixels)?,))
    })?;
    define(&mut jpeg, "[method]pixels.add", |state, (own, rows): (Resource<Pixels>, Vec<u8>)| {
        drop(state.memory.charge_kept(rows.len())?);
        let pixels = state.handles.get_mut(&own)?;
        pixels.memory.add(rows.len() as u64);
        pixels.bytes.extend(rows);
        Ok(())
    })?;
    jpeg.func_wrap_async(
        "[method]pixels.encode",
        |store, (own, mode, size, settings): (Resource<Pixels>, String, (u16, u16), Settings)| {
            Box::new(async move { Ok((encode(store, own, mode, size, settings).await?,)) })
        },
    )
}

async fn decode(
    mut store: StoreContextMut<'_, State>,
    file: Vec<u8>,
    mode: &str,
    scale: u8,
) -> Result<Outcome> {
    let colors = match mode {
        "L" => ColorSpace::Luma,
        "RGB" => ColorSpace::RGB,
        "YCbCr" => ColorSpace::YCbCr,
        "CMYK" => ColorSpace::CMYK,
        _ => return Ok(Err("the mode is not one of JPEG's".into())),
    };
    let scale = match scale {
        2 => Some(JpegScale::Half),
        4 => Some(JpegScale::Quarter),
        8 => Some(JpegScale::Eighth),
        _ => None,
    };
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .jpeg_set_out_colorspace(colors)
        .jpeg_set_scale(scale);

    // The headers tell what the rest will cost.
    let reading = Cost { memory: 2 * file.len(), samples: 0 };
    let file_bytes = file.len();
    let headers = run(&mut store, reading, move |is_cancelled| {
        let mut decoder = JpegDecoder::new_with_options(Cursor::new(file), options);
        decoder.set_cancel(is_cancelled);
        decoder.decode_headers().map(|()| decoder).map_err(|cause| cause.to_string())
    });
    let mut decoder = match headers.await? {
        Ok(decoder) => decoder,
        Err(problem) => return Ok(Err(problem)),
    };
    let about = decoder.info().filter(|about| about.width > 0 && about.height > 0);
    let (Some(about), Some(output)) = (about, decoder.output_buffer_size()) else {
        return Ok(Err("the file does not say how large the picture is".into()));
    };
    let samples =
        usize::from(about.width) * usize::from(about.height) * usize::from(about.components);
    let held = if decoder.buffers_all_coefficients() == Some(false) { 0 } else { samples };
    let cost = Cost { memory: file_bytes + output + COEFFICIENT_BYTES * held, samples };
    run(&mut store, cost, move |is_cancelled| {
        decoder.set_cancel(is_cancelled);
        decoder.decode().map_err(|cause| cause.to_string())
    })
    .await
}

async fn encode(
    mut store: StoreContextMut<'_, State>,
    pixels: Resource<Pixels>,
    mode: String,
    (width, height): (u16, u16),
    (quality, (across, down), is_progressive, optimises, tables): Settings,
) -> Result<Outcome> {
    let colors = match mode.as_str() {
        "L" => ColorType::Luma,
        "RGB" => ColorType::Rgb,
        "YCbCr" => ColorType::Ycbcr,
        "CMYK" => ColorType::Cmyk,
        _ => return Ok(Err("the mode is not one of JPEG's".into())),
    };
    let bytes = std::mem::take(&mut store.data_mut().handles.get_mut(&pixels)?.bytes);
    let samples = bytes.len();
    // Noise at the highest quality makes a file that is larger than its pixels.
    let room = 2 * samples + PADDING_BYTES * (usize::from(width) + usize::from(height) + 64);
    // These kinds of file need every channel at once.
    let held = if is_progressive || optimises { (1 + COEFFICIENT_BYTES) * samples } else { 0 };
    run(&mut store, Cost { memory: room + held, samples }, move |is_cancelled| {
        let mut file = BufWriter::new(Output { bytes: Vec::new(), room, is_cancelled });
        let mut encoder = Encoder::new(&mut file, quality);
        let sampling = SamplingFactor::from_factors(across, down);
        encoder.set_sampling_factor(sampling.ok_or("the subsampling is not one of JPEG's")?);
        encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
        encoder.set_progressive(is_progressive);
        encoder.set_optimized_huffman_tables(optimises);
        if let Some(first) = tables.first() {
            let table = |values: &[u16]| {
                let values = values.try_into().map_err(|_| "a table must have 64 values");
                values.map(|values| QuantizationTableType::Custom(Box::new(values)))
            };
            encoder.set_quantization_tables(table(first)?, table(tables.get(1).unwrap_or(first))?);
        }
        encoder.encode(&bytes, width, height, colors).map_err(|cause| cause.to_string())?;
        Ok(file.into_inner().map_err(|cause| cause.to_string())?.bytes)
    })
    .await
}

/// Where the encoder writes. A refusal here is the only way to stop it.
struct Output {
    bytes: Vec<u8>,
    room: usize,
    is_cancelled: IsCancelled,
}

impl Write for Output {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        if (self.is_cancelled)() || self.bytes.len() + more.len() > self.room {
            return Err(io::Error::other("the file takes too much time or memory"));
        }
        self.bytes.write(more)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Cost {
    memory: usize,
    samples: usize,
}

type IsCancelled = Box<dyn Fn() -> bool + Send + Sync>;

/// Runs `work` on a thread that may block, at the call's expense.
async fn run<T: Send + 'static>(
    store: &mut StoreContextMut<'_, State>,
    cost: Cost,
    work: impl FnOnce(IsCancelled) -> std::result::Result<T, String> + Send + 'static,
) -> Result<std::result::Result<T, String>> {
    let memory = store.data().memory.charge_kept(cost.memory)?;
    charge_fuel(store, cost.samples).await?;

    let meter = store.data().meter.clone();
    let (ended, cpu_left) = (CancellationToken::new(), meter.cpu_remaining());
    let _stop_with_the_call = ended.clone().drop_guard();
    let job = tokio::task::spawn_blocking(move || {
        let (_memory, began, before) = (memory, Instant::now(), thread_cpu());
        // The thread's clock is a system call, and cannot have run ahead of the wall clock.
        let is_overdue = move || began.elapsed() > cpu_left && thread_cpu() - before > cpu_left;
        let is_cancelled = Box::new(move || ended.is_cancelled() || is_overdue());
        // A codec that panics has met a file that it cannot handle.
        let outcome = catch_unwind(AssertUnwindSafe(|| work(is_cancelled)));
        let outcome = outcome.unwrap_or_else(|_| Err("the codec failed".to_owned()));
        (outcome, thread_cpu().saturating_sub(before))
    });
    let (outcome, cpu) = job.await?;
    meter.charge_cpu(cpu);
    meter.checkpoint().await?;
    Ok(outcome)
}
