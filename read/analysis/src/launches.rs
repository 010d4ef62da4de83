//! Figures of one kernel, kept apart by the shape of its launches.

use std::fmt;

use serde::Serialize;
use wavetap_capture::Dispatch;

use crate::Grouped;

/// A program may give each launch another size, and memory must not grow with their number.
const MOST_SHAPES: usize = 32;

/// What a launch decides, and the kernel's code does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct LaunchShape {
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    /// For each workgroup, static and dynamic together.
    pub lds_bytes: u32,
}

/// A `T` for each shape, in the order in which the shapes first came.
#[derive(Clone, Debug)]
pub struct ByLaunch<T> {
    pub shapes: Vec<(LaunchShape, T)>,
    /// How many launches had a shape for which there was no more room.
    pub others: u64,
}

impl LaunchShape {
    /// `None` if the input does not say how the kernel was launched.
    pub fn of(dispatch: &Dispatch) -> Option<Self> {
        let Dispatch { grid, workgroup, lds_bytes, .. } = *dispatch;
        if workgroup.contains(&0) { None } else { Some(Self { grid, workgroup, lds_bytes }) }
    }

    /// Those at the grid's edges may be smaller than the rest.
    pub fn workgroups(&self) -> u64 {
        let along = |axis: usize| u64::from(self.grid[axis].div_ceil(self.workgroup[axis].max(1)));
        (0..3).map(along).fold(1, u64::saturating_mul)
    }

    /// Its grid and its workgroup, which an edit of the kernel leaves alone more often than its LDS.
    pub(crate) fn without_lds(self) -> Self {
        Self { lds_bytes: 0, ..self }
    }
}

impl<T: Default> ByLaunch<T> {
    /// The figures to add one launch of `shape` to.
    pub(crate) fn entry(&mut self, shape: LaunchShape) -> Option<&mut T> {
        let position = match self.shapes.iter().position(|(known, _)| *known == shape) {
            Some(position) => position,
            None if self.shapes.len() < MOST_SHAPES => {
                self.shapes.push((shape, T::default()));
                self.shapes.len() - 1
            }
            None => {
                self.others += 1;
                return None;
            }
        };
        Some(&mut self.shapes[position].1)
    }
}

impl<T> ByLaunch<T> {
    /// The shape that every launch had, if there is one.
    pub fn only_shape(&self) -> Option<LaunchShape> {
        match self.shapes[..] {
            [(shape, _)] => Some(shape),
            _ => None,
        }
    }
}

impl<T> Default for ByLaunch<T> {
    fn default() -> Self {
        Self { shapes: Vec::new(), others: 0 }
    }
}

impl fmt::Display for LaunchShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sides = |sides: [u32; 3]| match sides {
            [x, 1, 1] => format!("{x}"),
            [x, y, 1] => format!("{x}x{y}"),
            [x, y, z] => format!("{x}x{y}x{z}"),
        };
        write!(f, "grid {}, workgroup {}", sides(self.grid), sides(self.workgroup))?;
        if self.lds_bytes > 0 {
            write!(f, ", {} bytes of LDS", Grouped(self.lds_bytes.into()))?;
        }
        Ok(())
    }
}
