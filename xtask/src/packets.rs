//! The `packets` task: builds the streams of a case in the form of aqlprofile's golden files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::{Deserializer, Error};
use serde_json::{Value, json};
use wavetap_hw::counters::{self, Accumulate, Block};
use wavetap_hw::trace::{Buffers, Counters, Marker, Plan, Settings};
use wavetap_hw::{Topology, pm4};

#[cfg(test)]
mod tests;

pub fn print(case: &Path) -> Result<()> {
    let text = fs::read(case).with_context(|| format!("cannot read {}", case.display()))?;
    let case = serde_json::from_slice(&text).with_context(|| format!("in {}", case.display()))?;
    let spelt = build(&case)?.into_iter().map(|(name, dwords)| {
        (name.to_owned(), json!({ "dword_count": dwords.len(), "pm4": spell(&dwords) }))
    });
    println!("{:#}", json!({ "streams": Value::Object(spelt.collect()) }));
    Ok(())
}

fn build(case: &Case) -> Result<BTreeMap<&'static str, Vec<u32>>> {
    let gpu = case.agent.topology()?;
    Ok(match case.kind.as_str() {
        "thread_trace" => {
            let (plan, buffers) = (case.plan()?, case.trace_buffers()?);
            [("start", plan.start(buffers)), ("stop", plan.stop(buffers))].into()
        }
        "marker" => {
            [("marker", MarkerParams::deserialize(&case.params)?.marker().stream(&gpu))].into()
        }
        "counters" => {
            let (plan, output) = (case.counter_plan()?, case.address("output")?);
            [("start", plan.start()), ("read", plan.read(output)), ("stop", plan.stop())].into()
        }
        other => bail!("unknown kind {other:?}"),
    })
}

fn spell(stream: &[u32]) -> Vec<String> {
    let dwords = |packet: &[u32]| packet.iter().map(|d| format!("{d:08x}")).collect::<Vec<_>>();
    pm4::packets(stream).map(|packet| dwords(packet).join(" ")).collect()
}

#[derive(Deserialize)]
struct Case {
    kind: String,
    agent: Agent,
    params: Value,
    #[serde(default)]
    buffers: BTreeMap<String, Buffer>,
}

impl Case {
    fn plan(&self) -> Result<Plan> {
        Ok(Plan::new(self.agent.topology()?, TraceParams::deserialize(&self.params)?.settings())?)
    }

    fn counter_plan(&self) -> Result<counters::Plan> {
        let events = CounterParams::deserialize(&self.params)?.events;
        let events: Vec<_> = events.iter().map(CounterEvent::event).collect::<Result<_>>()?;
        Ok(counters::Plan::new(self.agent.topology()?, &events, None)?)
    }

    fn trace_buffers(&self) -> Result<Buffers> {
        Ok(Buffers { data: self.address("data")?, control: self.address("control")? })
    }

    fn address(&self, buffer: &str) -> Result<u64> {
        Ok(self.buffers.get(buffer).with_context(|| format!("no {buffer} buffer"))?.address.0)
    }
}

#[derive(Deserialize)]
struct Agent {
    name: String,
    xcc_count: u32,
    se_count: u32,
    sa_per_se: u32,
    cu_count: u32,
    timestamp_hz: u64,
}

impl Agent {
    fn topology(&self) -> Result<Topology> {
        let Self { xcc_count, se_count, sa_per_se, cu_count, timestamp_hz, .. } = *self;
        let target = self.name.parse()?;
        Ok(Topology { target, xcc_count, se_count, sa_per_se, cu_count, timestamp_hz })
    }
}

#[derive(Deserialize)]
struct Buffer {
    address: Hex,
}

#[derive(Deserialize)]
struct TraceParams {
    target_cu: u32,
    se_mask: Hex,
    simd: u32,
    buffer_size: u64,
    #[serde(default)]
    occupancy_only: bool,
    rt_timestamp: Option<bool>,
    #[serde(default)]
    perf_counters: Vec<PerfCounter>,
    perf_rate: Option<u32>,
    perf_cu_mask: Option<Hex>,
}

#[derive(Deserialize)]
struct PerfCounter {
    event: u32,
    simd_mask: u32,
}

impl TraceParams {
    fn settings(self) -> Settings {
        let counters = Counters {
            events: self.perf_counters.iter().map(|one| (one.event, one.simd_mask)).collect(),
            rate: self.perf_rate.unwrap_or(0),
            cu_mask: self.perf_cu_mask.map_or(u32::MAX, |mask| mask.0 as u32),
        };
        Settings {
            target_cu: self.target_cu,
            se_mask: self.se_mask.0,
            simd: self.simd,
            buffer_size: self.buffer_size,
            occupancy_only: self.occupancy_only,
            rt_timestamp: self.rt_timestamp.unwrap_or(true),
            counters: Some(counters).filter(|counters| !counters.events.is_empty()),
            ..Settings::default()
        }
    }
}

#[derive(Deserialize)]
struct CounterParams {
    events: Vec<CounterEvent>,
}

#[derive(Deserialize)]
struct CounterEvent {
    block: String,
    instance: u32,
    event: u32,
    accumulate: Option<String>,
}

impl CounterEvent {
    fn event(&self) -> Result<counters::Event> {
        let block = Block::from_name(&self.block)
            .with_context(|| format!("unknown block {:?}", self.block))?;
        let accumulate = match self.accumulate.as_deref() {
            None | Some("none") => Accumulate::No,
            Some("low_res") => Accumulate::EveryFourCycles,
            Some("high_res") => Accumulate::EveryCycle,
            Some(other) => bail!("unknown accumulation {other:?}"),
        };
        Ok(counters::Event { block, instance: self.instance, number: self.event, accumulate })
    }
}

#[derive(Deserialize)]
struct MarkerParams {
    id: Hex,
    load_address: Hex,
    load_size: Hex,
    unload: bool,
    from_start: bool,
}

impl MarkerParams {
    fn marker(self) -> Marker {
        let Self {
            id: Hex(id), load_address: Hex(address), load_size: Hex(size), from_start, ..
        } = self;
        if self.unload {
            Marker::Unload { id, from_start }
        } else {
            Marker::Load { id, address, size, from_start }
        }
    }
}

/// A number spelt `"0x…"`.
#[derive(Clone, Copy)]
struct Hex(u64);

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let number = wavetap_isa::parse_integer(&text).map(Self);
        number.map_err(|_| D::Error::custom(format!("{text:?} is not a number")))
    }
}
