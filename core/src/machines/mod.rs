//! The five machines. Each is flat and knows nothing of the others; [`Core`](crate::Core) joins them.

/// Hands a transition table to `smlang`, and keeps the same rows as data for the diagrams.
macro_rules! machine {
    (
        *$initial:ident + $first:ident = $second:ident,
        $($($from:ident)|+ + $event:ident = $to:ident,)*
    ) => {
        #[allow(dead_code, clippy::derived_hash_with_manual_eq)]
        mod generated {
            smlang::statemachine! {
                derive_states: [Clone, Copy, Debug, Eq, Hash],
                derive_events: [Clone, Copy, Debug, Eq, Hash],
                transitions: {
                    *$initial + $first = $second,
                    $($($from + $event = $to,)+)*
                }
            }
            pub struct NoActions;
            impl StateMachineContext for NoActions {}
        }

        pub use generated::{Events as Event, States as State};

        pub const INITIAL: State = State::$initial;

        /// Every transition, as (from, event, to).
        pub const TABLE: &[(State, Event, State)] = &[
            (State::$initial, Event::$first, State::$second),
            $($((State::$from, Event::$event, State::$to),)+)*
        ];

        /// Where `event` leads from `state`, if it is allowed there.
        pub fn next(state: State, event: Event) -> Option<State> {
            let mut machine = generated::StateMachine::new_with_state(generated::NoActions, state);
            machine.process_event(event).ok().copied()
        }
    };
}

/// The runtime, as its tool sees it. Starts are allowed in `QueuesInterposed` and `Active` only.
pub mod registration {
    machine! {
        *Pending + ResourcesBuilt = ResourcesReady,
        ResourcesReady + Interposed = QueuesInterposed,
        QueuesInterposed + Replayed = Active,
        Pending | ResourcesReady + SetupFailed = InitFailed,
        ResourcesReady | QueuesInterposed | Active + Shutdown = ShuttingDown,
        Pending | InitFailed + Shutdown = Down,
        ShuttingDown + Drained = Down,
        Pending | Down | InitFailed + RuntimeLoaded = Pending,
        Pending | Down | InitFailed + Exit = Finalized,
        Pending | ResourcesReady | QueuesInterposed | Active | InitFailed | ShuttingDown | Down
            + Fork = ForkedChild,
    }
}

/// What the client last asked of a context, whatever the runtime and the GPUs are doing.
pub mod intent {
    machine! {
        *Vacant + Create = Stopped,
        Stopped + Start = Started,
        Started + Stop = Stopped,
        Stopped | Started + Destroy = Destroying,
        Destroying + Released = Vacant,
    }
}

/// How far a context has come. It is `Active` only while started on an interposed runtime.
pub mod context {
    machine! {
        *Pending + ResourcesBuilt = ResourcesReady,
        ResourcesReady + Interposed = QueuesInterposed,
        QueuesInterposed + Activate = Active,
        Active + Deactivate = QueuesInterposed,
        ResourcesReady | QueuesInterposed | Active + Reset = Pending,
    }
}

/// One service of one GPU. `Failed` means that nothing reached the hardware.
pub mod unit {
    machine! {
        *Absent + Found = Idle,
        Absent + Unsupported = Unavailable,
        Idle + Start = Starting,
        Starting | Updating + Done = Running,
        Starting | Draining + Failed = Idle,
        Running + Update = Updating,
        Updating + Failed = Running,
        Running + Stop = Stopping,
        Stopping + Done = Stopped,
        Stopped + Read = Draining,
        Draining + Done = Idle,
        Stopping + Failed = Faulted,
        Starting | Updating | Stopping | Draining + TimedOut = Faulted,
        Idle | Starting | Running | Updating | Stopping | Stopped | Draining + Fault = Faulted,
        Idle | Unavailable | Faulted + Gone = Absent,
    }
}

/// Dispatches that are recorded together. The scheduler drives this machine, and the core logs it.
pub mod window {
    machine! {
        *Queued + Granted = Clearing,
        Clearing + Cleared = Ready,
        Ready + Permitted = Starting,
        Starting + Started = Isolated,
        Isolated + Overdue = Shared,
        Isolated | Shared + Finished = Stopping,
        Starting | Isolated | Shared + Interrupted = Stopping,
        Stopping + Stopped = Answering,
        Queued | Clearing | Ready + Refused = Answering,
        Queued + Admitted = Answering,
        Answering + Answered = Leaving,
        Queued | Clearing | Ready + Skipped = Leaving,
        Leaving + Left = Gone,
    }
}
