//! A parsed symbol. A part that the symbol refers back to is one node with several parents.

use std::borrow::Cow;
use std::ops::Index;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(usize);

/// A node refers only to nodes that were added before it.
#[derive(Default)]
pub struct Tree<'a>(Vec<Node<'a>>);

pub enum Node<'a> {
    /// An identifier, or a parameter of a function.
    Name(Cow<'a, str>),
    /// Keywords, punctuation and numbers.
    Text(Cow<'a, str>),
    Builtin(&'static str),
    /// Its parts with nothing between them.
    Sequence(Vec<NodeId>),
    /// Its parts with commas between them. Among template arguments, this is a parameter pack.
    List(Vec<NodeId>),
    /// `scope::name`
    Scoped {
        scope: NodeId,
        name: NodeId,
    },
    /// `function::name`, for something that is declared inside a function.
    Local {
        function: NodeId,
        name: NodeId,
    },
    /// `name<arguments>`, of which the arguments are a list.
    Template {
        name: NodeId,
        arguments: NodeId,
    },
    /// The name of a constructor, a destructor or a conversion, which have no return type.
    WithoutReturnType(NodeId),
    /// `declared` has the template parameters that the lambda names; any others are `auto`.
    Lambda {
        declared: Vec<LambdaParameter>,
        parameters: NodeId,
        number: usize,
    },
    /// A function's name with its [`Node::FunctionType`].
    Function {
        name: NodeId,
        signature: NodeId,
    },
    /// `suffix` is what follows the parameters, such as ` const`.
    FunctionType {
        returns: Option<NodeId>,
        parameters: NodeId,
        suffix: String,
    },
    Pointer(NodeId),
    Reference {
        to: NodeId,
        is_rvalue: bool,
    },
    /// ` const`, ` volatile` or ` restrict`.
    Qualified {
        inner: NodeId,
        qualifier: &'static str,
    },
    /// A type that is followed by more words, such as an address space or a vector's size.
    Suffixed {
        inner: NodeId,
        suffix: NodeId,
    },
    MemberPointer {
        class: NodeId,
        member: NodeId,
    },
    Array {
        element: NodeId,
        length: NodeId,
    },
    /// The template argument at this position, of the function that is being printed.
    TemplateParameter(usize),
    /// The pattern, once for each element of the pack that it names.
    PackExpansion(NodeId),
    /// `sizeof...` of the pack that it names.
    PackLength(NodeId),
    /// An expression inside another, which needs parentheses unless it is a name.
    Operand(NodeId),
    /// `type{elements}`, which needs no parentheses either.
    Braced(NodeId),
}

/// A template parameter of a lambda. A value has a type.
#[derive(Clone, Copy)]
pub enum LambdaParameter {
    Type,
    Value(NodeId),
}

impl<'a> Tree<'a> {
    pub fn add(&mut self, node: Node<'a>) -> NodeId {
        self.0.push(node);
        NodeId(self.0.len() - 1)
    }

    /// The innermost part of a function's name, which has the function's own template arguments.
    pub fn without_enclosing_function(&self, mut name: NodeId) -> NodeId {
        while let Node::Local { name: inner, .. } = self[name] {
            name = inner;
        }
        name
    }
}

impl<'a> Index<NodeId> for Tree<'a> {
    type Output = Node<'a>;

    fn index(&self, id: NodeId) -> &Node<'a> {
        &self.0[id.0]
    }
}

impl Node<'_> {
    /// The parts in which a pack expansion looks for its pack.
    pub fn children(&self) -> Vec<NodeId> {
        match *self {
            Self::Sequence(ref parts) | Self::List(ref parts) => parts.clone(),
            Self::Scoped { scope: first, name: second }
            | Self::Local { function: first, name: second }
            | Self::Template { name: first, arguments: second }
            | Self::Function { name: first, signature: second }
            | Self::Suffixed { inner: first, suffix: second }
            | Self::MemberPointer { class: first, member: second }
            | Self::Array { length: first, element: second } => vec![first, second],
            Self::FunctionType { returns, parameters, .. } => {
                returns.into_iter().chain([parameters]).collect()
            }
            Self::WithoutReturnType(only)
            | Self::Pointer(only)
            | Self::Reference { to: only, .. }
            | Self::Qualified { inner: only, .. }
            | Self::PackLength(only)
            | Self::Operand(only)
            | Self::Braced(only) => vec![only],
            Self::Name(_)
            | Self::Text(_)
            | Self::Builtin(_)
            | Self::Lambda { .. }
            | Self::TemplateParameter(_)
            | Self::PackExpansion(_) => Vec::new(),
        }
    }
}
