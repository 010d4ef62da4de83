//! The slow path: decides what goes into the queue in place of one dispatch.

use std::sync::Arc;

use wavetap_capture::{Dispatch, Mishap};
use wavetap_core::{ContextId, GpuId};
use wavetap_hw::aql::{self, BARRIER, Packet};

use crate::bracket::{Bracket, Follower, Subject};
use crate::client::Wish;
use crate::code::{Kernel, KernelKey};
use crate::filter::{Filter, UNLIMITED};
use crate::frame::{Member, push_counted};
use crate::state::{Note, State};
use crate::{Annotation, BackendError, QueueId, Signal, When};

/// A device-wide trace lists this many of its dispatches. It traces all of them.
pub(crate) const MOST_DISPATCHES_LISTED: usize = 4096;

/// One dispatch on its way to a queue.
#[derive(Clone, Copy)]
pub(crate) struct Launch {
    pub id: u64,
    pub queue: QueueId,
    pub packet: Packet,
    pub fields: aql::Dispatch,
}

/// Signals must be created first, which is not done under the lock.
pub(crate) struct Shortage {
    pub spares: usize,
    pub hold: bool,
    pub switch: bool,
}

impl State {
    /// Appends the packets that stand for `launch`. `failure` says why a shortage is here to stay.
    pub fn route(
        &mut self,
        filter: &Filter,
        launch: &Launch,
        failure: Option<&BackendError>,
        out: &mut Vec<Packet>,
    ) -> Result<(), Shortage> {
        let gpu = launch.queue.gpu();
        if !self.queues.contains_key(&launch.queue) {
            out.push(launch.packet);
            return Ok(());
        }
        let key = KernelKey::new(gpu, launch.fields.kernel_object);
        filter.revoke(key).into_iter().for_each(|grant| self.refund(grant));
        let kernel = self.code.dispatched(key);
        let (wish, context) = self.strongest_wish(gpu, &kernel);
        let bracketed = context.filter(|_| wish >= Wish::Standby);
        let followed = self.gpus[gpu.index()].open_brackets > 0
            || (wish == Wish::Follow && self.queues.keys().filter(|q| q.gpu() == gpu).count() > 1);

        let counted = bracketed
            .and_then(|id| self.client(id))
            .is_some_and(|client| client.options.what.uses_counters());
        let first = out.len();

        match (self.signals_for(gpu, bracketed.is_some() || followed, counted), bracketed, failure)
        {
            (Ok(Some(_)), Some(context), _) => {
                let subject = Subject {
                    context,
                    queue: launch.queue,
                    dispatch: launch.record(&kernel),
                    kernel: kernel.clone(),
                    cu_mask: self.queues[&launch.queue].cu_mask.clone(),
                    standby: matches!(wish, Wish::Standby | Wish::Frame { standby: true }),
                    frame: None,
                };
                self.take(subject, launch.packet, out);
            }
            (Ok(Some(hold)), None, _) => {
                out.extend(self.follower(launch.queue).wrap(launch.packet, hold));
                self.queues.entry(launch.queue).or_default().followed +=
                    i64::from(Follower::counts(launch.packet));
            }
            (Err(shortage), _, None) => return Err(shortage),
            (Err(_), Some(context), Some(failure))
                if matches!(wish, Wish::Take | Wish::Frame { standby: false }) =>
            {
                self.give_up(context, crate::trace::not_started(gpu, failure));
                out.push(launch.packet);
            }
            _ => out.push(launch.packet),
        }
        let switch = self.gpus[gpu.index()].switch.as_ref().filter(|_| counted).map(|it| it.packet);
        let before = switch.into_iter().chain(self.sampling_marker(launch, &kernel));
        let dispatch =
            first + out[first..].iter().take_while(|it| it.kernel_object().is_none()).count();
        out.splice(dispatch..dispatch, before);
        self.count(filter, launch, key, &kernel);
        Ok(())
    }

    fn strongest_wish(&mut self, gpu: GpuId, kernel: &Kernel) -> (Wish, Option<ContextId>) {
        let wishes = self.listeners().filter_map(|client| {
            let wish = client.wish(gpu, kernel);
            let concerned = wish != Wish::Nothing || client.options.when == When::Always;
            (concerned && client.gpus.contains(gpu)).then_some((wish, client.id))
        });
        let Some((wish, context)) = wishes.max_by_key(|(wish, _)| *wish) else {
            return (Wish::Nothing, None);
        };
        let info = self.runtime.as_ref().map(|runtime| &runtime.gpus[gpu.index()]);
        let Some(unsupported) = info.filter(|info| info.hardware.is_none()) else {
            return (wish, Some(context));
        };
        let mishap = Mishap::Unsupported { gpu: gpu.0.into(), target: unsupported.target.clone() };
        if !std::mem::replace(&mut self.gpus[gpu.index()].excused, true) {
            self.give_up(context, mishap);
        }
        (Wish::Nothing, None)
    }

    /// The GPU's hold signal if signals are `needed`, with enough spare ones for any route.
    fn signals_for(
        &self,
        gpu: GpuId,
        needed: bool,
        counted: bool,
    ) -> Result<Option<Signal>, Shortage> {
        // A frame takes one more.
        let spares = (Bracket::SIGNALS + 1).saturating_sub(self.spare_signals.len());
        let switch = counted && self.gpus[gpu.index()].switch.is_none();
        match self.gpus[gpu.index()].hold {
            _ if !needed => Ok(None),
            Some(hold) if spares == 0 && !switch => Ok(Some(hold)),
            hold => Err(Shortage { spares, hold: hold.is_none(), switch }),
        }
    }

    fn take_signals<const N: usize>(&mut self) -> [Signal; N] {
        std::array::from_fn(|_| self.spare_signals.pop().expect("`signals_for` saw enough"))
    }

    fn take(&mut self, mut subject: Subject, packet: Packet, out: &mut Vec<Packet>) {
        let spares = &mut self.spare_signals;
        let client = self.clients[subject.context.slot()].as_mut();
        let frame = client.and_then(|client| client.open_frame(subject.queue.gpu()));
        let signal = || spares.pop().expect("`signals_for` saw enough");
        let of_gpu = self.queues.iter().filter(|(id, _)| id.gpu() == subject.queue.gpu());
        let followed = of_gpu.map(|(&id, queue)| (id, queue.followed));
        match frame.map(|frame| frame.join(subject.queue, &subject.dispatch, followed, signal)) {
            Some(Member::Counted(signal)) => return push_counted(packet, signal, out),
            Some(Member::First(frame)) => {
                subject.kernel = Arc::new(Kernel::for_frames(subject.queue.gpu()));
                subject.frame = Some(frame);
            }
            None => {}
        }
        out.extend(self.open_bracket(subject, packet));
    }

    fn open_bracket(&mut self, subject: Subject, packet: Packet) -> [Packet; 4] {
        self.gpus[subject.queue.gpu().index()].open_brackets += 1;
        self.queues.entry(subject.queue).or_default().open_brackets += 1;
        if let Some(client) = self.client(subject.context) {
            client.open_bracket(&subject.kernel);
        }
        let (bracket, packets) = Bracket::new(subject, packet, self.take_signals());
        self.notes.push_back(Note::Bracket(bracket));
        packets
    }

    fn follower(&mut self, queue: QueueId) -> Follower {
        self.queues[&queue].follower.unwrap_or_else(|| {
            let [entered, finished] = self.take_signals();
            let follower = Follower { entered, finished };
            self.queues.entry(queue).or_default().follower = Some(follower);
            self.notes.push_back(Note::Follower(queue, follower));
            follower
        })
    }

    fn give_up(&mut self, context: ContextId, mishap: Mishap) {
        self.client(context).into_iter().for_each(|client| client.note_answered());
        self.notes.push_back(Note::Mishap(mishap));
    }

    fn cross_boundaries(&mut self, filter: &Filter, kernel: &Kernel) {
        if self
            .listeners()
            .any(|client| client.is_marked_by(kernel) && client.is_moved_by(Annotation::Frame))
        {
            self.revoke_grants(filter);
        }
        let marked = self.listeners().filter(|client| client.is_marked_by(kernel));
        let mishaps: Vec<_> = marked.filter_map(|client| client.cross_boundary()).collect();
        self.notes.extend(mishaps.into_iter().map(Note::Mishap));
    }

    /// Enters the dispatch in the books, and lets those that nobody will want take the fast path.
    fn count(&mut self, filter: &Filter, launch: &Launch, key: KernelKey, kernel: &Kernel) {
        let gpu = launch.queue.gpu();
        if !std::mem::replace(&mut self.launched, true) {
            self.notes.push_back(Note::FirstLaunch);
        }
        self.queues.entry(launch.queue).or_default().overlaps |=
            launch.packet.header() & BARRIER == 0;
        let listed = self.gpus[gpu.index()].dispatches.as_mut();
        if let Some(listed) = listed.filter(|listed| listed.len() < MOST_DISPATCHES_LISTED) {
            listed.push(launch.record(kernel));
        }
        self.update_watch(filter, gpu);

        self.listeners().for_each(|client| client.count(kernel, 1));
        self.listeners().flat_map(|client| &mut client.bursts).for_each(|bursts| bursts.count(gpu));
        self.cross_boundaries(filter, kernel);
        let grant =
            self.listeners().map(|client| client.indifference(kernel)).fold(UNLIMITED, u64::min);
        if grant == 0 {
            return;
        }
        if grant != UNLIMITED {
            self.listeners().for_each(|client| client.count(kernel, grant as i64));
        }
        filter.grant(key, grant, launch.id).into_iter().for_each(|evicted| self.refund(evicted));
    }
}

impl Launch {
    pub fn record(&self, kernel: &Kernel) -> Dispatch {
        Dispatch {
            id: self.id,
            gpu: self.queue.gpu().0.into(),
            queue: self.queue.serial(),
            kernel: kernel.name.clone(),
            code_object: kernel.code.as_ref().map(|code| code.record.id),
            ..dispatch_shape(&self.fields)
        }
    }
}

/// What a packet says of its dispatch.
pub fn dispatch_shape(fields: &aql::Dispatch) -> Dispatch {
    Dispatch {
        grid: fields.grid,
        workgroup: fields.workgroup.map(u32::from),
        lds_bytes: fields.group_segment_size,
        scratch_bytes: fields.private_segment_size,
        ..Dispatch::default()
    }
}
