//! The code as a graph of small nodes, built as far as the waves go.

use rustc_hash::FxHashMap;

use crate::code::{Role, TracedAs};
use crate::{Category, Code, Generation, Line, Pc, Site};

/// The node of a wave whose position is not known. It accepts nothing.
pub(crate) const NOWHERE: u32 = 0;

/// The longest run of instructions that leave no record; anything longer is not code.
const SILENT_LIMIT: usize = 1000;

/// Room for a small kernel, which would otherwise spend much of its decode on growing tables.
const TYPICAL_NODES: usize = 400;

/// An address at which a wave can stand. It stands for the first instruction from there on that
/// leaves a record.
#[derive(Clone, Copy, Default)]
pub(crate) struct Node {
    /// Where the wave stands afterwards: normally, and after a taken branch.
    pub next: [u32; 2],
    /// The node at the instruction's own address.
    pub site: u32,
    /// The categories, as bits, that match with no further thought. None until it is fetched.
    pub accepts: u16,
    /// `None` until it is fetched, and where there is no code.
    pub kind: Option<(TracedAs, Role)>,
}

impl Node {
    #[inline(always)]
    pub fn accepts(&self, category: Category) -> bool {
        self.accepts >> category as u16 & 1 != 0
    }

    #[inline(always)]
    pub fn after(&self, category: Category) -> u32 {
        self.next[usize::from(category == Category::Jump)]
    }
}

pub(crate) struct Graph<'a> {
    pub generation: Generation,
    /// Whether `s_barrier_wait` may leave no record.
    pub silent_barriers: bool,
    pub nodes: Vec<Node>,
    /// The address of each node.
    pub pcs: Vec<Pc>,
    code: &'a dyn Code,
    by_pc: FxHashMap<Pc, u32>,
}

/// The `site` of a node that the code has not been asked about.
const UNFETCHED: u32 = u32::MAX;

impl<'a> Graph<'a> {
    pub fn new(code: &'a dyn Code, generation: Generation) -> Self {
        let mut graph = Self {
            generation,
            silent_barriers: false,
            nodes: Vec::with_capacity(TYPICAL_NODES),
            pcs: Vec::with_capacity(TYPICAL_NODES),
            code,
            by_pc: FxHashMap::with_capacity_and_hasher(TYPICAL_NODES, Default::default()),
        };
        graph.nodes.push(Node::default());
        graph.pcs.push(Pc::default());
        graph
    }

    #[inline(always)]
    pub fn site(&self, node: &Node) -> Site {
        // No bounds check is left where a sink ignores the address.
        let pc = self.pcs.get(node.site as usize).copied().unwrap_or_default();
        Site { pc, index: node.site }
    }

    pub fn node_at(&mut self, pc: Pc) -> u32 {
        *self.by_pc.entry(pc).or_insert_with(|| {
            self.nodes.push(Node { site: UNFETCHED, ..Node::default() });
            self.pcs.push(pc);
            (self.nodes.len() - 1) as u32
        })
    }

    /// The node `id`, after asking the code about it if that has not been done.
    #[inline]
    pub fn fetch(&mut self, id: u32) -> Node {
        if self.nodes[id as usize].site == UNFETCHED {
            self.fetch_new(id, SILENT_LIMIT);
        }
        self.nodes[id as usize]
    }

    fn fetch_new(&mut self, id: u32, silent_left: usize) {
        let pc = self.pcs[id as usize];
        self.nodes[id as usize] = match self.code.line(pc) {
            Some(line) if line.traced_as != TracedAs::Silent => self.link(id, pc, line),
            Some(line) if silent_left > 0 => {
                let next = self.node_at(pc.offset(line.size.into()));
                if self.nodes[next as usize].site == UNFETCHED {
                    self.fetch_new(next, silent_left - 1);
                }
                self.nodes[next as usize]
            }
            _ => Node::default(),
        };
    }

    fn link(&mut self, id: u32, pc: Pc, line: Line) -> Node {
        let following = pc.offset(line.size.into());
        let next = if line.role == Role::Exit { NOWHERE } else { self.node_at(following) };
        let target = match line.branch {
            Some(dwords) => self.node_at(following.offset(4 * i64::from(dwords))),
            None if line.traced_as == TracedAs::Branch => NOWHERE,
            None => next,
        };
        let needs_thought = matches!(
            line.role,
            Role::BarrierWait | Role::ScaledMatrix | Role::MayStartSkipping | Role::StopsSkipping
        );
        let accepts = if needs_thought { 0 } else { line.traced_as.categories() };
        Node { next: [next, target], site: id, accepts, kind: Some((line.traced_as, line.role)) }
    }
}

impl TracedAs {
    /// The categories, as bits, that the hardware reports for instructions traced in this way.
    pub(super) fn categories(self) -> u16 {
        let bit = |category: Category| 1 << category as u16;
        match self {
            Self::Silent => 0,
            Self::Branch => bit(Category::Jump) | bit(Category::Next),
            Self::Immed => bit(Category::Immed) | bit(Category::Message),
            Self::Smem => bit(Category::Smem),
            Self::Salu => bit(Category::Salu),
            Self::Valu => bit(Category::Valu),
            Self::Vmem => bit(Category::Vmem) | bit(Category::Flat),
            Self::Flat => bit(Category::Flat),
            Self::Lds => bit(Category::Lds),
            Self::Bvh => bit(Category::Bvh),
        }
    }

    pub(super) fn matches(self, category: Category) -> bool {
        self.categories() >> category as u16 & 1 != 0
    }

    pub(super) fn is_vector(self) -> bool {
        matches!(self, Self::Valu | Self::Vmem | Self::Flat | Self::Lds)
    }

    /// Whether `category` is this kind's own, and not merely one that it also matches.
    pub(super) fn is(self, category: Category) -> bool {
        match self {
            Self::Branch => false,
            Self::Immed => category == Category::Immed,
            Self::Vmem => category == Category::Vmem,
            _ => self.matches(category),
        }
    }
}
