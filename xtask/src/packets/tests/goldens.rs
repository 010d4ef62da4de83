//! Our builders against saved output of aqlprofile, as of August 2025. These files need no ROCm.
//! Their trace streams are older than those of 7.2, which we follow, so they are not compared.

use wavetap_hw::Target;
use wavetap_hw::aql::Packet;
use wavetap_testkit::needs;

use super::departures;
use crate::packets::*;

/// The targets that the files cover.
const TARGETS: [Target; 8] = [
    Target::GFX900,
    Target::GFX90A,
    Target::GFX942,
    Target::GFX950,
    Target::GFX1030,
    Target::GFX1100,
    Target::GFX1200,
    Target::GFX1201,
];
const KINDS: [&str; 3] = ["thread_trace", "marker", "counters"];

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Every golden of the given kinds, with its name.
fn goldens(kinds: &[&str]) -> Vec<(String, Value)> {
    let folder = wavetap_testkit::corpus().join("pm4-golden");
    let mut found = Vec::new();
    for target in TARGETS {
        let files = fs::read_dir(folder.join(target.name)).unwrap();
        let cases = files.map(|file| read(&file.unwrap().path()));
        let before = found.len();
        found.extend(
            cases
                .filter(|case| kinds.iter().any(|kind| case["kind"] == *kind))
                .map(|case| (format!("{target} {}", case["case"]), case)),
        );
        assert!(found.len() > before, "no goldens for {target}");
    }
    found
}

fn hex(value: &Value) -> u64 {
    Hex::deserialize(value).unwrap().0
}

#[needs(corpus)]
#[test]
fn marker_and_counter_streams_equal_the_goldens() {
    for (name, golden) in goldens(&["marker", "counters"]) {
        let case = Case::deserialize(&golden).unwrap();
        let (built, target) = (build(&case).unwrap(), case.agent.topology().unwrap().target);
        for (stream, amds) in golden["streams"].as_object().unwrap() {
            let packets = Vec::<String>::deserialize(&amds["pm4"]).unwrap().join(" ");
            let dwords: Vec<_> =
                packets.split(' ').map(|dword| u32::from_str_radix(dword, 16).unwrap()).collect();
            let (expected, _) = departures::apply(target, &dwords);
            assert_eq!(spell(&built[stream.as_str()]), spell(&expected), "{name} {stream}");
        }
    }
}

#[needs(corpus)]
#[test]
fn vendor_packets_equal_the_goldens() {
    for (name, golden) in goldens(&KINDS) {
        let generation =
            Case::deserialize(&golden).unwrap().agent.topology().unwrap().target.generation;
        for stream in golden["streams"].as_object().unwrap().values() {
            let dwords = stream["dword_count"].as_u64().unwrap() as u32;
            let Packet(bytes) = Packet::pm4(generation, hex(&stream["ib_address"]), dwords);
            assert_eq!(bytes.map(|byte| format!("{byte:02x}")).concat(), stream["aql"], "{name}");
        }
    }
}

#[needs(corpus)]
#[test]
fn what_amd_refuses_is_refused() {
    let corpus = wavetap_testkit::corpus();
    let folder = corpus.join("pm4-golden");
    let rejected = read(&folder.join("rejected.json"));
    let rejected = rejected.get("cases").unwrap_or(&rejected).as_array().unwrap();
    for request in rejected {
        let like = if request["kind"] == "counters" {
            "counters-grbm.json"
        } else {
            "trace-defaults.json"
        };
        let mut case = read(&folder.join(request["target"].as_str().unwrap()).join(like));
        case["params"] = request["params"].clone();
        let error = build(&Case::deserialize(&case).unwrap()).unwrap_err();
        let is_refusal =
            error.is::<wavetap_hw::trace::Refusal>() || error.is::<counters::Refusal>();
        assert!(is_refusal, "{request}: {error}");
    }
}

#[needs(corpus)]
#[test]
fn counter_results_and_names_equal_the_goldens() {
    for (name, golden) in goldens(&["counters"]) {
        let case = Case::deserialize(&golden).unwrap();
        let (plan, target) = (case.counter_plan().unwrap(), case.agent.topology().unwrap().target);
        for (index, event) in golden["params"]["events"].as_array().unwrap().iter().enumerate() {
            assert_eq!(
                json!(plan.offsets(index).collect::<Vec<_>>()),
                golden["result_offsets"][index],
                "{name}"
            );
            let known =
                event["name"].as_str().and_then(|name| counters::Counter::find(target, name));
            if let Some(known) = known {
                assert_eq!(
                    json!([known.block.to_string(), known.number]),
                    json!([event["block"], event["event"]]),
                    "{name}"
                );
            }
        }
    }
}

#[needs(corpus)]
#[test]
fn counter_blocks_equal_amds_table() {
    use counters::Scope;
    let corpus = wavetap_testkit::corpus();
    let table = read(&corpus.join("pm4-golden/counter-blocks.json"));
    let spelt = |number: u32| format!("{number:#x}");
    for (target, block) in
        TARGETS.into_iter().flat_map(|target| Block::ALL.map(|block| (target, block)))
    {
        // The table has no TCA on any target. The live library judges that block.
        if block == Block::Tca {
            continue;
        }
        let ours = block.layout(target).map(|layout| {
            let mut slots = Vec::new();
            for slot in layout.slots {
                let (select, low) = (spelt(slot.select), spelt(slot.low));
                slots.push(json!({ "select": select, "lo": low, "hi": slot.high.map(spelt) }));
            }
            json!({
                "instances": layout.instances,
                "per_se": layout.scope != Scope::Xcc,
                "per_sa": matches!(layout.scope, Scope::Array | Scope::Wgp),
                "per_wgp": layout.scope == Scope::Wgp,
                "cache_block": block.is_cache(),
                "select_fixed_bits": spelt(layout.fixed_bits),
                "select_event_mask": spelt(layout.event_mask),
                "slots": slots,
            })
        });
        assert_eq!(
            json!(ours),
            table["targets"][target.name][block.to_string()],
            "{target} {block}"
        );
    }
}
