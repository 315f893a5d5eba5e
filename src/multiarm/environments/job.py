"""The block through which Python, the simulation loop and a problem's kernel share their work."""

from multiarm.jit.records import Block, Doubles, Indices, Integers, Keys, shared

# Orders to a problem's kernel.
MOVE, PAY = 1, 2

CURVES = 3  # reward, optimal choices and regret: each a sum over runs and a sum of squares
ENTRY = 5  # in the ledger: the count, sum, squares, least and greatest of some rewards


@shared
class Job(Block):
    frame: int  # the address of the policy's frame
    world: int  # the address of the problem's compiled code
    delivery: int  # and of what handles late rewards and the ledger, or 0 where there are none
    stretch: int  # and of what plays stretches of steps, or 0 where nothing can
    settings: int  # the address of the problem's settings
    signals: Integers  # [stop now, steps done], shared with the thread that waits
    seed: int
    arms: int
    steps: int
    runs: int
    width: int  # lanes
    playing: int  # those of them that hold a run
    step: int  # from 0
    phase: int  # the next one of `changes`
    next_level: int  # the step at which the next one begins
    next_point: int
    next_mark: int
    run: int  # of the first lane, counted within this job
    batch: int
    delay: int
    immediate: int  # whether the policy's kernel learns each reward as it chooses again
    sign: float  # -1 where lower is better. `best` is the greatest of sign times mean
    drift: float
    low: float  # the range that drifting means stay in
    high: float
    level: float  # multiplies every mean, and so `best`
    level_every: int
    level_count: int
    centre: float  # taken off rewards before they are squared
    # What a run starts from.
    run_keys: Keys  # [run]
    starts: Doubles  # [phase, run or 1, arm]: the true means
    start_rows: int
    changes: Integers  # [phase]: the step at which it begins, then -1
    levels: Doubles  # [level_count], over and over
    schedule: Doubles  # [step, arm]: in place of `means`, where every step has its own
    data: Doubles  # the problem's own numbers
    contexts: Doubles  # [step, feature]
    features: int  # 0 where the policy reads no context
    fresh: Doubles  # the policy's arm state, then its run state
    arm_floats: int
    run_floats: int
    memory: Doubles
    memory_floats: int
    # The runs under way.
    keys: Keys  # [lane]
    luck: Keys  # [lane]
    means: Doubles  # [arm, lane]
    best: Doubles  # [lane], as are the next eight
    earned: Doubles  # since the last point of the curves
    hits: Doubles
    lost: Doubles
    total: Doubles
    chosen: Indices
    paid: Doubles
    expected: Doubles
    datum: Doubles
    queued_arms: Indices  # [slot, lane]: rewards on their way
    queued_rewards: Doubles
    unpaid: int  # set where a reward of the user's own raised an error or was not finite
    # What is kept.
    regret: Doubles  # [run], as is the next
    total_reward: Doubles
    pulls: Integers  # [run, arm], as are the next three
    rewarded: Indices  # 1 where a reward has arrived
    values: Doubles
    last_means: Doubles
    points: Integers  # the step that ends each point of the curves
    curves: Doubles  # [point, curve, sum or squares]
    marks: Integers  # the steps, all among the points, at which runs are noted one by one; then -1
    paths: Doubles  # [mark, total reward or regret, run], for the first `followed` runs
    followed: int
    ledger: Doubles  # [run, look, arm, entry], where looks > 0
    look_means: Doubles  # [run, look, arm]: the true means at that look
    look_every: int
    looks: int
