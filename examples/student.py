"""The figures of Sutton and Barto's chapter 2, and a policy of your own beside theirs."""

import math

import multiarm as ma


def figure(number, problem, policies, *panels):
    result = ma.simulate(problem, policies, steps=1000, runs=2000)
    result.plot(*panels).savefig(f"figure-{number}.png")
    print(f"Figure {number}", result, sep="\n", end="\n\n")


testbed = ma.testbed()
figure("2.2", testbed, [ma.EpsilonGreedy(e) for e in (0, 0.01, 0.1)], "reward", "optimal")

optimistic = ma.EpsilonGreedy(0, initial=5, step_size=0.1)
realistic = ma.EpsilonGreedy(0.1, step_size=0.1)
figure("2.3", testbed, {"optimistic": optimistic, "realistic": realistic}, "optimal")

figure("2.4", testbed, [ma.UCB1(c=2), ma.EpsilonGreedy(0.1)], "reward")

gradients = [ma.Gradient(size, baseline) for size in (0.1, 0.4) for baseline in (True, False)]
figure("2.5", ma.testbed(offset=4), gradients, "optimal")

# Figure 2.6 has one such curve for each policy.
ma.sweep(testbed, ma.UCB1, "c", [2**k for k in range(-4, 3)]).plot("sweep").savefig(
    "figure-2.6.png"
)


@ma.index_policy
def cautious(mean, count, step):
    return mean + math.sqrt(math.log(step / count) / count)


figure("own", testbed, [cautious, ma.UCB1(), ma.Auto()], "regret")
