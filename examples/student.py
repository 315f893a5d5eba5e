"""The figures of Sutton and Barto's chapter 2, and a policy of your own beside theirs."""

import math

import matplotlib.pyplot as plt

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

studies = {  # a policy, a parameter, and the powers of 2 to try for it
    "ε-greedy (ε)": (ma.EpsilonGreedy, "epsilon", range(-7, -1)),
    "gradient (α)": (ma.Gradient, "step_size", range(-5, 3)),
    "UCB (c)": (ma.UCB1, "c", range(-4, 3)),
    "optimistic greedy (Q₀)": (ma.EpsilonGreedy(0, step_size=0.1), "initial", range(-2, 3)),
}
for label, (policy, parameter, powers) in studies.items():
    sweep = ma.sweep(testbed, policy, parameter, [2**power for power in powers], runs=2000)
    rewards = [outcome.curves.reward.mean() for outcome in sweep.values()]
    plt.semilogx(sweep.tried, rewards, "o-", base=2, label=label)
plt.ylabel("mean reward over 1,000 steps")
plt.legend()
plt.savefig("figure-2.6.png")


@ma.index_policy
def cautious(mean, count, step):
    return mean + math.sqrt(math.log(step / count) / count)


figure("own", testbed, [cautious, ma.UCB1(), ma.Auto()], "regret")
