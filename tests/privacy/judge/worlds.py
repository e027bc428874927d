"""The exact reader: it lists every world that fits what it knows and saw, and names what all of them agree on.

A world says who had which row, how the rows were dealt into cohorts, and what each change was. Nothing is sampled.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, permutations, product
from typing import NamedTuple

from tests.privacy.judge.rule import Memory, Rule, Shown, Status


class News(NamedTuple):
    """What the reader knows of one person in one month: their status, and the names of the columns that changed."""

    status: Status = Status.PRESENT
    changed: tuple = ()


class World(NamedTuple):
    """One way in which a class's history could have gone."""

    deal: tuple  # For each cohort, its tags.
    owners: tuple  # For each cohort, the people whose rows those are.
    memories: tuple  # For each cohort, its Memory.
    history: tuple  # For each month and person, their values in the source.


class Named(NamedTuple):
    person: int
    month: int
    column: str
    value: str


@dataclass(frozen=True)
class Reader:
    """What a reader believes about one class, whose people are numbered from 0."""

    rule: Rule
    worlds: list[World]

    @classmethod
    def of_first_release(cls, rule, rows):
        """`rows` maps each tag of the class to its values."""
        worlds = []
        for deal in deals(sorted(rows)):
            cohorts = [[rows[tag] for tag in tags] for tags in deal]
            if not all(map(rule.is_cohort, cohorts)):
                continue
            memories = tuple(Memory(tuple(zip(*cohort, strict=True))) for cohort in cohorts)
            for tag_of_person in permutations(rows):
                owners = tuple(tuple(map(tag_of_person.index, tags)) for tags in deal)
                worlds.append(World(deal, owners, memories, (tuple(map(rows.get, tag_of_person)),)))
        return cls(rule, worlds)

    def outcomes(self, news):
        """For each release that could follow this news of each person, what the reader would then believe."""
        worlds = defaultdict(list)
        for world in self.worlds:
            for source in product(*map(self._possible_values, world.history[-1], news)):
                shown, next_world = self._release(world, news, source)
                worlds[shown].append(next_world)
        return {shown: Reader(self.rule, fitting) for shown, fitting in worlds.items()}

    def named(self):
        """The values, other than harmless ones, that the reader is sure of once it is also told how tags were dealt.

        Telling it the deal makes the verdict hold however the publisher chooses among the legal ones.
        """
        histories = defaultdict(list)
        for world in self.worlds:
            histories[world.deal].append(world.history)
        return {named for fitting in histories.values() for named in self._agreed(fitting)}

    def _possible_values(self, row, news):
        choices = [
            [other for other in column.values if other != value] if column.name in news.changed else [value]
            for column, value in zip(self.rule.columns, row, strict=True)
        ]
        return product(*choices)

    def _release(self, world, news, source):
        rows, blanks, memories = frozenset(), 0, []
        for tags, people, memory in zip(world.deal, world.owners, world.memories, strict=True):
            statuses = [news[person].status for person in people]
            shown, memory = self.rule.release(tags, memory, statuses, [source[person] for person in people])
            rows |= shown.rows
            blanks += shown.blanks
            memories.append(memory)
        return Shown(rows, blanks), World(world.deal, world.owners, tuple(memories), (*world.history, source))

    def _agreed(self, histories):
        for index, column in enumerate(self.rule.columns):
            if column.requirement is None:
                continue
            for person in range(len(histories[0][0])):
                for month in range(len(histories[0])):
                    value = histories[0][month][person][index]
                    if any(history[month][person][index] != value for history in histories):
                        continue
                    if value not in column.requirement.harmless:
                        yield Named(person, month, column.name, value)
                    elif len(column.values) == 2:
                        # This is a stated limit: to know one value of two, and each later change, is to know them all.
                        break


def deals(tags):
    """Every way to split the tags into groups."""
    if not tags:
        yield ()
        return
    first, *others = tags
    for size in range(len(tags)):
        for partners in combinations(others, size):
            for rest in deals([tag for tag in others if tag not in partners]):
                yield ((first, *partners), *rest)


def possible_news(rule, last):
    """All that can happen to a person in a month. A row that changes while it is away changes when it returns."""
    if last.status is Status.ERASED:
        return [last]
    names = [column.name for column in rule.columns]
    changes = [changed for size in range(len(names) + 1) for changed in combinations(names, size)]
    news = [*(News(changed=changed) for changed in changes), News(Status.ABSENT)]
    # Under "hide", an erasure is an absence that never ends.
    return news if rule.outdated == "hide" else [*news, News(Status.ERASED)]


def every_history(rule, rows, months):
    """Every history of a class, shortest first: each month's news and release, and what the reader then believes."""
    level = [((), Reader.of_first_release(rule, dict(enumerate(rows))))]
    yield from level
    for month in range(1, months + 1):
        previous, level = level, []
        for story, reader in previous:
            last_news = story[-1][0] if story else [News()] * len(rows)
            for news in product(*(possible_news(rule, last) for last in last_news)):
                for shown, next_reader in reader.outcomes(news).items():
                    history = ((*story, (news, shown)), next_reader)
                    yield history
                    if month < months:
                        level.append(history)
