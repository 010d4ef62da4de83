//! How many waves an engine holds over time, in a bounded number of points.

use wavetap_decode::Occupancy;

/// More than the widest screen has pixels.
const MAX_POINTS: usize = 8_000;

#[derive(Default)]
pub struct OccupancyCurve {
    points: Vec<Point>,
    waves: i64,
    /// The waves that began before the trace did. Each becomes known only when it ends.
    earlier_waves: i64,
    /// Changes within one stretch of this many cycles are reduced to their peak and their last.
    resolution: u64,
}

#[derive(Clone, Copy)]
struct Point {
    time: u64,
    waves: i64,
}

impl OccupancyCurve {
    pub fn add(&mut self, event: Occupancy) {
        if event.inferred {
            self.earlier_waves += 1;
            return;
        }
        self.waves += if event.start { 1 } else { -1 };
        let latest_time = self.points.last().map_or(0, |point| point.time);
        self.push(Point { time: event.time.max(latest_time), waves: self.waves });
        while self.points.len() > MAX_POINTS {
            self.resolution = self.resolution.max(1).saturating_mul(2);
            for point in std::mem::take(&mut self.points) {
                self.push(point);
            }
        }
    }

    /// Each time at which the number of waves changes, with the new number.
    pub fn finish(self) -> Vec<(u64, i64)> {
        let mut curve = Vec::new();
        if self.earlier_waves > 0 {
            curve.push((0, self.earlier_waves));
        }
        curve.extend(self.points.iter().map(|it| (it.time, it.waves + self.earlier_waves)));
        curve
    }

    fn push(&mut self, point: Point) {
        let stretch = |time: u64| time / self.resolution.max(1);
        if let [.., peak, last] = &mut self.points[..]
            && stretch(peak.time) == stretch(point.time)
        {
            peak.waves = peak.waves.max(last.waves);
            *last = point;
        } else {
            self.points.push(point);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_curve_is_reduced_but_keeps_its_peak_and_its_end() {
        let mut curve = OccupancyCurve::default();
        let mut add = |time, start, inferred| {
            curve.add(Occupancy { time, start, inferred, place: Default::default(), entry: None });
        };
        for time in 1..=100_000 {
            let waves = if time == 54_321 { 7 } else { 1 };
            (0..waves).for_each(|_| add(time * 10, true, false));
            (0..waves).for_each(|_| add(time * 10 + 5, false, false));
        }
        add(0, true, true);
        add(2_000_000, false, false);

        let points = curve.finish();
        assert!(points.len() <= MAX_POINTS + 1 && points.is_sorted_by_key(|&(time, _)| time));
        assert_eq!((points[0], points[points.len() - 1]), ((0, 1), (2_000_000, 0)));
        assert_eq!(points.iter().map(|&(_, waves)| waves).max(), Some(8));
    }
}
