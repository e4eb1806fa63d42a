"""Turn a historian's export into inputs for the rows of a laboratory's table.

`building` makes a `log` of the export, and `screening` sets aside what is no `sensor`. Among each
sensor's `candidates`, `search` finds the `windows` of its past that explain the results, and
`selection` makes input columns of them. `features` keeps those, and computes them from later logs.
"""
