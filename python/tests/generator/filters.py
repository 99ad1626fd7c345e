"""Loops whose data decides how much they put out."""

from .statements import StatementWriter
from .templates import indented


class FilterShapes(StatementWriter):
    def choices(self, array, index, put):
        """A loop along `array` whose branches each `put` out some items, or none."""
        here, before = f"{array}[{index}]", f"{array}[{index} - 1]"
        start = self.pick("", "1, ")
        with self.seeing(
            item=[here, here, here, before, "c"] + ["u"] * self.chance(0.3),
            reading=[here],
            counter=[index],
            guard=[f"{index} + 1 < len({array}) and {array}[{index} + 1] <= {here}"],
            sink=put,
        ):
            bodies = (
                ["if {test}:", "    {sink}"],
                ["if {test}:", "    {sink}", "    {sink}"],
                ["if {test}:", "    {sink}", "else:", "    {sink}"],
                ["if {test}:", "    {sink}", "elif {test}:", "    {sink}", "    {sink}"],
                ["if {test}:", "    continue", "if {test}:", "    {sink}"],
                ["if {test}:", "    if {test}:", "        {sink}", "    {sink}"],
                ["if {test}:", "    {sink}", f"    u = {here}"],
                ["if {test}:", "    {sink}", "    k += 1", "    if k > n:", "        break"],
                [f"if {here} == {before}:", "    u += 1", "else:", "    {sink}", "    u = {T}(1)"],
                [f"for _ in range(int({here} > 0) + int({{test}})):", "    {sink}"],
            )
            body = self.lines(*self.random.choice(bodies))
        return [f"for {index} in range({start}len({array})):", *indented(body)]

    def filters(self):
        """A vector is filtered into lists, or into an array at a count of its own."""
        self.leading = "x"
        if self.chance(0.55):
            return self.choices("x", "i", ["found.append({value})"] * 2 + ["places.append(i)"])
        target = self.pick("res", "res", "out")
        self.further_results.append("count")
        puts = [f"{target}[count] = {{value}}; count += 1"] * 4
        puts += [f"{target}[count] = {{value}}; count += int({{test}})"]
        return ["count = 0", *self.choices("x", "i", puts)]

    def ragged_filters(self):
        """Each row gives a row of another length, or none."""
        self.leading = source = self.pick("r", "r", "r", "m")
        keeps = (
            *[["lines.append(np.array(kept, {T}))"]] * 4,
            ["if len(kept) > {digit}:", "    lines.append(np.array(kept, {T}))"],
            ["lines.append(np.array(kept, {T})[::-1])", "res[i] = {T}(len(kept) % 100)"],
            ["found.extend(kept)", "places.append(len(found))"],
        )
        puts = ["kept.append({value})"] * 3 + ["kept.append({T}(j % 100))"]
        body = [*self.restart(), "kept = []", *self.choices("row", "j", puts)]
        body += self.lines(*self.random.choice(keeps))
        return [f"for i, row in enumerate({source}):", *indented(body)]
