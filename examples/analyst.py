"""A verdict from an untidy spreadsheet, and new policies judged on the export of engineer.sh."""

from pathlib import Path

import multiarm as ma

Path("newsletter.csv").write_text(
    "Newsletter test, week 12\n\n"
    "Subject ; Recipients ; Opens\n"
    "Café hours ; 10 000 ; 1 000\n"
    "Free refill ; 10 000 ; 1 200\n"
    "Total ; 20 000 ; 2 200\n",
    encoding="utf-16",
)
report = ma.analyze("newsletter.csv", "subject", "opens", trials="recipients", totals="skip")
print(report, end="\n\n")
report.save("newsletter.html")

print(ma.evaluate("headline.csv", {"plain": 0.1, "bold": 0.9}), end="\n\n")
print(ma.replay("headline.csv", ma.Auto()))
