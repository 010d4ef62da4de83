//! The parser's state and its smallest steps. Each rule gives `None` if the symbol breaks it.

use std::borrow::Cow;

use super::DEEPEST;
use super::tree::{Node, NodeId, Tree};

pub struct Parser<'a> {
    /// What has not been read yet.
    pub rest: &'a str,
    pub tree: Tree<'a>,
    /// The parts that `S_`, `S0_` and so on refer back to.
    pub substitutions: Vec<NodeId>,
    /// The last identifier outside template arguments, which a constructor repeats.
    pub class_name: Option<NodeId>,
    depth: usize,
}

/// The tree of a whole symbol, and its root.
pub fn parse(symbol: &str) -> Option<(Tree<'_>, NodeId)> {
    let mut parser = Parser {
        rest: symbol.strip_prefix("_Z")?,
        tree: Tree::default(),
        substitutions: Vec::new(),
        class_name: None,
        depth: 0,
    };
    let mut parts = vec![parser.thunk()?, parser.encoding(true)?];
    while !parser.rest.is_empty() {
        let suffix = parser.clone_suffix()?;
        parts.push(parser.text(format!(" [clone {suffix}]")));
    }
    let root = parser.add(Node::Sequence(parts));
    Some((parser.tree, root))
}

impl<'a> Parser<'a> {
    pub fn add(&mut self, node: Node<'a>) -> NodeId {
        self.tree.add(node)
    }

    pub fn text(&mut self, text: impl Into<Cow<'a, str>>) -> NodeId {
        self.add(Node::Text(text.into()))
    }

    /// `node` between two pieces of text.
    pub fn between(&mut self, before: &'a str, node: NodeId, after: &'a str) -> NodeId {
        let parts = vec![self.text(before), node, self.text(after)];
        self.add(Node::Sequence(parts))
    }

    /// Lets later parts of the symbol refer back to `node`.
    pub fn remember(&mut self, node: NodeId) -> NodeId {
        self.substitutions.push(node);
        node
    }

    /// Runs a rule that may recur.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == DEEPEST {
            return None;
        }
        self.depth += 1;
        let parsed = rule(self);
        self.depth -= 1;
        parsed
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest.bytes().next()
    }

    pub fn is_at_any(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.rest.starts_with(prefix))
    }

    /// Passes over `prefix` if it comes next, and says whether it did.
    pub fn eat(&mut self, prefix: &str) -> bool {
        self.expect(prefix).is_some()
    }

    pub fn expect(&mut self, prefix: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(prefix)?;
        Some(())
    }

    pub fn take(&mut self, length: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length)?;
        Some(taken)
    }

    pub fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let length = self.rest.find(|character| !is_wanted(character));
        let taken;
        (taken, self.rest) = self.rest.split_at(length.unwrap_or(self.rest.len()));
        taken
    }

    pub fn digits(&mut self) -> &'a str {
        self.take_while(|character| character.is_ascii_digit())
    }

    /// A position: `_` is 0, `0_` is 1, `1_` is 2, and so on.
    pub fn position(&mut self, radix: u32) -> Option<usize> {
        let digits = self.take_while(|digit| digit.is_digit(radix) && !digit.is_lowercase());
        self.expect("_")?;
        match digits {
            "" => Some(0),
            _ => Some(u32::from_str_radix(digits, radix).ok()? as usize + 1),
        }
    }

    /// What `rule` gives until `end`, which is passed over.
    pub fn list_until(
        &mut self,
        end: &str,
        rule: fn(&mut Self) -> Option<NodeId>,
    ) -> Option<NodeId> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(rule(self)?);
        }
        Some(self.add(Node::List(items)))
    }

    /// The words for a thunk, which adjusts `this` and goes on to a virtual function. The offsets
    /// by which it does so are not printed.
    fn thunk(&mut self) -> Option<NodeId> {
        let (words, offsets) = if self.eat("Th") {
            ("non-virtual thunk to ", 1)
        } else if self.eat("Tv") {
            ("virtual thunk to ", 2)
        } else {
            ("", 0)
        };
        for _ in 0..offsets {
            self.eat("n");
            self.position(10)?;
        }
        Some(self.text(words))
    }

    /// What a compiler appends to a copy of a function, such as `.part.1` or `.intern`.
    fn clone_suffix(&mut self) -> Option<&'a str> {
        let whole = self.rest;
        self.expect(".")?;
        if self.take_while(|it| matches!(it, 'a'..='z' | '0'..='9' | '_')).is_empty() {
            return None;
        }
        while let [b'.', b'0'..=b'9', ..] = self.rest.as_bytes() {
            self.expect(".")?;
            self.digits();
        }
        Some(&whole[..whole.len() - self.rest.len()])
    }
}
