"""
Loop nests as integer sets. This is the only package that uses isl.

A fusion is a `FusionGroup` of nests with shared loops. Each member has a *schedule*: a relation
from its own iterations to the *times* at which they run, the iterations of the shared loops. One
relation covers a plain, shifted, permuted or scaled fusion, and a slice that is recomputed.

| Module | Job |
|---|---|
| `indexing`, `accesses`, `nest` | Read IR into sets |
| `group` | The nests fused so far, and the dependences from another to them |
| `candidates` | Propose schedules |
| `legality` | Check a schedule against every dependence, or give a witness |
| `cost` | Reject the unprofitable schedules, and rank the rest |
| `search` | Put those three together |
| `scanning` | From sets back to bounds and guards |
| `lifetimes` | How small a temporary can be |

The other rewrites see finer: each *statement* of a nest gets a new time.

| Module | Job |
|---|---|
| `scop` | Read nests as statements |
| `dependences` | Their graph, what it allows a loop to be, and isl's scheduler |
| `trees`, `syntax_tree` | Check the times, and have isl generate their loops |
| `overlap` | Whether two accesses may meet |
"""
