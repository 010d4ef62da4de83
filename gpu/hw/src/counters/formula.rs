//! The arithmetic in which figures are written: numbers, names, `+ - * /` and parentheses.

use std::str::FromStr;

/// A longer formula is refused, which also bounds how deeply it nests.
const LONGEST: usize = 512;

#[derive(Clone, Debug, PartialEq)]
pub struct Formula(Node);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormulaError {
    #[error("the formula has more than {LONGEST} bytes")]
    TooLong,
    #[error("the formula needs {wanted} at byte {at}")]
    Expected { wanted: &'static str, at: usize },
}

#[derive(Clone, Debug, PartialEq)]
enum Node {
    Number(f64),
    Name(String),
    Operation { operator: char, left: Box<Node>, right: Box<Node> },
}

impl Formula {
    /// The names in it, from left to right. One may come twice.
    pub fn names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        let mut unvisited = vec![&self.0];
        while let Some(node) = unvisited.pop() {
            match node {
                Node::Number(_) => {}
                Node::Name(name) => names.push(name.as_str()),
                Node::Operation { left, right, .. } => unvisited.extend([&**right, &**left]),
            }
        }
        names
    }

    /// There is no value if a name has none, or if the formula divides by zero.
    pub fn value(&self, value_of: &dyn Fn(&str) -> Option<f64>) -> Option<f64> {
        self.0.value(value_of)
    }
}

impl Node {
    fn value(&self, value_of: &dyn Fn(&str) -> Option<f64>) -> Option<f64> {
        let value = match self {
            Self::Number(number) => *number,
            Self::Name(name) => value_of(name)?,
            Self::Operation { operator, left, right } => {
                let (left, right) = (left.value(value_of)?, right.value(value_of)?);
                match operator {
                    '+' => left + right,
                    '-' => left - right,
                    '*' => left * right,
                    _ => left / right,
                }
            }
        };
        value.is_finite().then_some(value)
    }
}

impl FromStr for Formula {
    type Err = FormulaError;

    fn from_str(text: &str) -> Result<Self, FormulaError> {
        if text.len() > LONGEST {
            return Err(FormulaError::TooLong);
        }
        let mut parser = Parser { text, rest: text.trim_start() };
        let node = parser.sum()?;
        if !parser.rest.is_empty() {
            return Err(parser.expected("an operator"));
        }
        Ok(Self(node))
    }
}

struct Parser<'a> {
    text: &'a str,
    /// What has not been read yet. It never starts with a space.
    rest: &'a str,
}

impl Parser<'_> {
    fn sum(&mut self) -> Result<Node, FormulaError> {
        self.chain(&['+', '-'], Self::product)
    }

    fn product(&mut self) -> Result<Node, FormulaError> {
        self.chain(&['*', '/'], Self::operand)
    }

    /// Parts with one of `operators` between each two, which apply from left to right.
    fn chain(
        &mut self,
        operators: &[char],
        part: fn(&mut Self) -> Result<Node, FormulaError>,
    ) -> Result<Node, FormulaError> {
        let mut node = part(self)?;
        while let Some(operator) = self.take(operators) {
            node = Node::Operation { operator, left: node.into(), right: part(self)?.into() };
        }
        Ok(node)
    }

    fn operand(&mut self) -> Result<Node, FormulaError> {
        if self.take(&['(']).is_some() {
            let inner = self.sum()?;
            return self.take(&[')']).map(|_| inner).ok_or(self.expected("a closing parenthesis"));
        }
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let word = &self.rest[..self.rest.len() - after.len()];
        let node = if word.starts_with(char::is_alphabetic) {
            Node::Name(word.to_owned())
        } else {
            let number: u32 = word.parse().map_err(|_| self.expected("a number or a name"))?;
            Node::Number(number.into())
        };
        self.rest = after.trim_start();
        Ok(node)
    }

    /// Reads the next character if it is one of `wanted`.
    fn take(&mut self, wanted: &[char]) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = self.rest.strip_prefix(wanted)?.trim_start();
        Some(next)
    }

    fn expected(&self, wanted: &'static str) -> FormulaError {
        FormulaError::Expected { wanted, at: self.text.len() - self.rest.len() }
    }
}
