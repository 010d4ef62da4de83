//! Prints types that are built around other types.
//!
//! C++ writes such a type inside out. A pointer to a function that returns `int` begins with the
//! `int`, and has its `*` in the middle: `int (*)(char)`. The printer therefore goes down to the
//! innermost type, keeps each layer that it passes, and prints the layers on the way back.

use super::printer::{Printer, Scope};
use super::tree::{Node, NodeId};

/// The layers that have been passed, the innermost first.
pub struct Declarator<'d> {
    pub node: NodeId,
    /// The node is the name of the function that has this type. It is always the outermost layer.
    pub is_name: bool,
    pub scope: Scope,
    pub outer: Layers<'d>,
}

type Layers<'d> = Option<&'d Declarator<'d>>;

impl Printer<'_> {
    pub fn print_type(&mut self, id: NodeId, outer: Layers) -> Option<()> {
        self.visit(id, |printer| printer.descend(id, outer))
    }

    fn descend(&mut self, id: NodeId, outer: Layers) -> Option<()> {
        let layer = Declarator { node: id, is_name: false, scope: self.scope, outer };
        match self.tree[id] {
            Node::TemplateParameter(position) if self.lambda.is_none() => {
                let (argument, scope) = self.argument(position)?;
                self.in_scope(scope, |printer| printer.print_type(argument, outer))
            }
            Node::Reference { to, .. } => {
                let scope = self.scope_behind_reference(id, to);
                self.in_scope(scope, |printer| printer.print_reference(&layer, to))
            }
            // `const T` has only one `const` if `T` has one too.
            Node::Qualified { inner, qualifier } if self.has_qualifier(outer, qualifier) => {
                self.print_type(inner, outer)
            }
            Node::Array { element, .. } => self.print_array(id, element, outer),
            Node::Pointer(inner)
            | Node::Qualified { inner, .. }
            | Node::Suffixed { inner, .. }
            | Node::MemberPointer { member: inner, .. }
            | Node::FunctionType { returns: Some(inner), .. } => {
                self.print_type(inner, Some(&layer))
            }
            Node::FunctionType { returns: None, .. } => self.print_layers(Some(&layer), true),
            _ => {
                self.print_plain(id)?;
                self.print_layers(outer, false)
            }
        }
    }

    /// A symbol may refer back to a `T&` of another function. GNU's demangler then takes `T` from
    /// the function in which it first printed it, although it does so for no other use of `T`.
    fn scope_behind_reference(&mut self, reference: NodeId, to: NodeId) -> Scope {
        if self.lambda.is_some() || !matches!(self.tree[to], Node::TemplateParameter(_)) {
            return self.scope;
        }
        let first = *self.first_scopes.entry(to).or_insert(self.scope);
        let around = &self.open[..self.open.len() - 1];
        if around.contains(&to) || around.contains(&reference) { self.scope } else { first }
    }

    /// A reference to a reference is one reference, and an rvalue reference only if both are.
    fn print_reference(&mut self, layer: &Declarator, to: NodeId) -> Option<()> {
        let mut referred = to;
        if let Node::TemplateParameter(position) = self.tree[to]
            && self.lambda.is_none()
        {
            (referred, _) = self.argument(position)?;
        }
        match self.tree[referred] {
            Node::Reference { to, is_rvalue: true } => self.print_type(to, Some(layer)),
            Node::Reference { to, is_rvalue: false } => {
                self.print_type(to, Some(&Declarator { node: referred, ..*layer }))
            }
            _ => self.print_type(to, Some(layer)),
        }
    }

    /// The qualifier of an array is printed as that of its elements: `int const [3]`.
    fn print_array(&mut self, array: NodeId, element: NodeId, outer: Layers) -> Option<()> {
        let layer = Declarator { node: array, is_name: false, scope: self.scope, outer };
        match outer {
            Some(qualified) if matches!(self.tree[qualified.node], Node::Qualified { .. }) => {
                let layer = Declarator { outer: qualified.outer, ..layer };
                self.print_type(element, Some(&Declarator { outer: Some(&layer), ..*qualified }))
            }
            _ => self.print_type(element, Some(&layer)),
        }
    }

    fn has_qualifier(&self, mut layers: Layers, wanted: &str) -> bool {
        while let Some(layer) = layers
            && let Node::Qualified { qualifier, .. } = self.tree[layer.node]
        {
            if qualifier == wanted {
                return true;
            }
            layers = layer.outer;
        }
        false
    }

    /// `is_enclosed` says that no return type comes directly before these layers.
    fn print_layers(&mut self, layers: Layers, is_enclosed: bool) -> Option<()> {
        let Some(layer) = layers else { return Some(()) };
        self.visit(layer.node, |printer| {
            printer.in_scope(layer.scope, |printer| printer.print_layer(layer, is_enclosed))
        })
    }

    fn print_layer(&mut self, layer: &Declarator, is_enclosed: bool) -> Option<()> {
        if layer.is_name {
            return self.print(layer.node);
        }
        match self.tree[layer.node] {
            Node::FunctionType { parameters, ref suffix, .. } => {
                if !is_enclosed {
                    self.write(" ")?;
                }
                self.print_before_parameters(layer.outer)?;
                self.write("(")?;
                self.print(parameters)?;
                self.write(")")?;
                return self.write(suffix);
            }
            Node::Array { length, .. } => {
                self.print_before_length(layer.outer)?;
                self.write("[")?;
                self.print(length)?;
                return self.write("]");
            }
            Node::Pointer(_) => self.write("*")?,
            Node::Reference { is_rvalue, .. } => self.write(if is_rvalue { "&&" } else { "&" })?,
            Node::Qualified { qualifier, .. } => self.write(qualifier)?,
            Node::Suffixed { suffix, .. } => self.print(suffix)?,
            Node::MemberPointer { class, .. } => {
                if self.last != '(' {
                    self.write(" ")?;
                }
                self.print(class)?;
                self.write("::*")?;
            }
            _ => return None,
        }
        self.print_layers(layer.outer, is_enclosed)
    }

    /// The `(*)` of `int (*)(char)`, or the function's name.
    fn print_before_parameters(&mut self, outer: Layers) -> Option<()> {
        let Some(next) = outer.filter(|next| !next.is_name) else {
            return self.print_layers(outer, true);
        };
        let is_pointer = matches!(self.tree[next.node], Node::Pointer(_) | Node::Reference { .. });
        let follows_directly = is_pointer && matches!(self.last, '(' | '*');
        self.write(if follows_directly || self.last == ' ' { "(" } else { " (" })?;
        self.print_layers(outer, true)?;
        self.write(")")
    }

    /// The ` (*) ` of `int (*) [3]`, or the ` [2]` of `int [2][3]`.
    fn print_before_length(&mut self, outer: Layers) -> Option<()> {
        match outer {
            None => self.write(" "),
            Some(next) if matches!(self.tree[next.node], Node::Array { .. }) => {
                self.print_layers(outer, true)
            }
            Some(_) => {
                self.write(" (")?;
                self.print_layers(outer, true)?;
                self.write(") ")
            }
        }
    }
}
