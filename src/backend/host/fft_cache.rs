//! The plans of Fourier transforms, which cost more to make than to run.

use std::any::Any;
use std::cell::RefCell;
use std::f64::consts::PI;
use std::sync::{Arc, Mutex, PoisonError};

use rustfft::num_complex::Complex;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

use crate::array::{DType, check_available, reserved};
use crate::diagnostic::Result;
use crate::graph::FftKind;

const KEPT_PLANS: usize = 32;
/// Plans are kept until they are for this many points in all.
const KEPT_POINTS: usize = 1 << 23;
const KEPT_ROOM_BYTES: usize = 256 << 20;
/// About how many complex numbers a plan holds for each point, at worst.
const PLAN_COPIES: usize = 12;

/// The plans and the working memory that a session keeps between transforms.
#[derive(Default)]
pub struct FftCache {
    /// The latest comes last.
    plans: RefCell<Vec<(PlanKey, Box<dyn Any>)>>,
    rooms: RefCell<Vec<Mutex<Vec<f64>>>>,
}

/// The points, the dtype, and the transform that is planned.
pub type PlanKey = (usize, DType, FftKind);

#[derive(Clone)]
pub struct Plan<T> {
    pub fft: Arc<dyn Fft<T>>,
    /// An even number of reals is transformed as half as many complex numbers. These factors
    /// part the terms of the even reals from those of the odd ones.
    pub twiddles: Option<Arc<[Complex<T>]>>,
}

impl<T: FftNum> Plan<T> {
    fn new(kind: FftKind, points: usize) -> Self {
        let is_paired = matches!(kind, FftKind::Rfft | FftKind::Irfft) && points.is_multiple_of(2);
        let (direction, sign) = match kind.is_inverse() {
            true => (FftDirection::Inverse, 1.0),
            false => (FftDirection::Forward, -1.0),
        };
        let half = points as f64 / 2.0;
        // Sines of at most a right angle are exact where they are 0 or 1.
        let sine = |part: f64| T::from_f64((PI * part / half).sin()).expect("it is a float");
        let twiddle = |k: f64| Complex::new(-sine(k.min(half - k)), sine(sign * (half / 2.0 - k)));
        Self {
            fft: FftPlanner::new().plan_fft(if is_paired { points / 2 } else { points }, direction),
            twiddles: is_paired.then(|| (0..points / 2).map(|k| twiddle(k as f64)).collect()),
        }
    }
}

impl FftCache {
    pub(super) fn plan<T: FftNum>(&self, key: PlanKey) -> Result<Plan<T>> {
        let ((points, _, kind), mut plans) = (key, self.plans.borrow_mut());
        match plans.iter().rposition(|(own, _)| *own == key) {
            Some(at) => plans[at..].rotate_left(1),
            None => {
                let held = |plans: &[(PlanKey, _)]| plans.iter().map(|it| it.0.0).sum::<usize>();
                while plans.len() >= KEPT_PLANS || held(&plans) > KEPT_POINTS {
                    plans.remove(0);
                }
                check_available(points.saturating_mul(PLAN_COPIES * size_of::<Complex<T>>()))?;
                plans.push((key, Box::new(Plan::<T>::new(kind, points))));
            }
        }
        let plan = plans.last().and_then(|(_, plan)| plan.downcast_ref::<Plan<T>>());
        Ok(plan.expect("its key has its dtype").clone())
    }

    /// Runs `work` with `count` rooms of at least `bytes` each.
    pub(super) fn with_rooms(
        &self,
        count: usize,
        bytes: usize,
        work: impl FnOnce(&[Mutex<Vec<f64>>]) -> Result<()>,
    ) -> Result<()> {
        let (mut rooms, words) = (self.rooms.take(), bytes.div_ceil(size_of::<f64>()));
        rooms.resize_with(rooms.len().max(count), Mutex::default);
        let mut held = 0;
        for (at, room) in rooms.iter_mut().enumerate() {
            let room = room.get_mut().unwrap_or_else(PoisonError::into_inner);
            if at < count && room.len() < words {
                *room = reserved(words)?;
                room.resize(words, 0.0);
            }
            held += size_of_val(&room[..]);
        }
        let done = work(&rooms[..count]);
        if held <= KEPT_ROOM_BYTES {
            self.rooms.replace(rooms);
        }
        done
    }
}
