"""The one simulation loop. It knows a policy and a problem only by their addresses."""

from multiarm.engine.frame import ARM_FIELDS, CHOOSE, LEARN, Frame
from multiarm.environments.job import PAY, Job
from multiarm.environments.world import move_to
from multiarm.jit.compiler import inlined, kernel
from multiarm.jit.records import Record, RecordType, block_at, call, view
from multiarm.simulation.curves import carry, end_point
from multiarm.simulation.delivery import show_context

FRAME, JOB, ARM = Frame.layout(), Job.layout(), RecordType(ARM_FIELDS)
PAUSE = 32  # steps. After a stretch that is shorter, the wait for the next one grows


@inlined
def _carry(job: Record, lanes: int) -> None:
    """Account for a step."""
    paid, expected, best, sign = job.paid, job.expected, job.best, job.sign
    earned, hits, lost, level = job.earned, job.hits, job.lost, job.level
    for lane in range(lanes):
        carry(earned, hits, lost, lane, paid[lane], level * best[lane] - sign * expected[lane])


@inlined
def _start(job: Record, frame: Record) -> None:
    frame.step, frame.picks = 1, 0
    job.phase = job.next_level = job.next_point = job.next_mark = 0
    for place in range(job.arm_floats):
        frame.arm_state[place] = job.fresh[place]
    for place in range(job.run_floats):
        frame.run_state[place] = job.fresh[job.arm_floats + place]
    for place in range(frame.standing_floats):
        frame.standings[place] = 0.0
    for place in range(job.memory_floats):
        job.memory[place] = 0.0
    for lane in range(job.width):
        job.keys[lane] = job.run_keys[job.run + lane]
        job.lost[lane] = job.total[lane] = job.earned[lane] = job.hits[lane] = 0.0


@inlined
def _finish(job: Record, frame: Record, lanes: int) -> None:
    for lane in range(lanes):
        run, arms = job.run + lane, view(ARM, frame.arm_state, lane, frame.stride, job.arms)
        job.regret[run], job.total_reward[run] = job.lost[lane], job.total[lane]
        for index in range(job.arms):
            arm, place = arms[index * job.width], run * job.arms + index
            job.pulls[place], job.values[place] = max(arm.tries, arm.count), job.sign * arm.mean + 0
            job.rewarded[place] = arm.count > 0
            job.last_means[place] = job.means[index * job.width + lane]


@kernel
def play(address: int) -> bool:
    """Play a job's runs, one lane-wide group after another. False where a kernel failed."""
    job = block_at(JOB, address)
    frame = block_at(FRAME, job.frame)
    policy, world, features = frame.kernel, job.world, job.features
    for run in range(0, job.runs, job.width):
        job.run, lanes = run, min(job.width, job.runs - run)
        job.playing = lanes
        _start(job, frame)
        orders, step = CHOOSE, 0
        pause = resume = PAUSE if job.stretch else job.steps  # before the next stretch
        while step < job.steps:
            move_to(job, address, step)
            if step >= resume:
                change = job.changes[job.phase]
                stop = min(job.steps, job.next_level, change if change > 0 else job.steps)
                if orders & LEARN and not call(policy, job.frame, LEARN):
                    return False
                if not call(job.stretch, address, stop):
                    return False
                played, step, orders = job.step - step, job.step, CHOOSE
                frame.step, frame.picks = step + 1, step
                pause = 4 * pause if played < PAUSE else PAUSE
                resume = step + pause if step < stop or played < PAUSE else step
            else:
                if features:
                    show_context(job, frame, step)
                if not call(policy, job.frame, orders):
                    return False
                if not call(world, address, PAY):
                    return False
                if job.delivery and not call(job.delivery, address, lanes):
                    return False
                orders |= LEARN if job.immediate else 0
                step += 1
                _carry(job, lanes)
                if step == job.points[job.next_point]:
                    end_point(job, lanes, job.earned, job.hits, job.lost)
                job.signals[1] += lanes
            if job.signals[0]:
                return True
        if orders & LEARN and not call(policy, job.frame, LEARN):
            return False
        _finish(job, frame, lanes)
    return True
