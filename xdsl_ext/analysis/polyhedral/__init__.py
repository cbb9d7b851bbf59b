"""
Loop nests as integer sets. This is the only package that uses isl.

A fusion is a `Group` of nests with shared loops. Each member has a *time*: a relation from its own
iterations to those of the shared loops. One relation covers a plain, shifted, permuted or scaled
fusion, and a slice that is recomputed.

| Module | Job |
|---|---|
| `indexing`, `accesses`, `nest` | Read IR into sets |
| `group` | The nests fused so far, and how another is tied to them |
| `candidates` | Propose times |
| `legality` | Check a time against every dependence, or give a witness |
| `cost` | Reject the useless times, and rank the rest |
| `search` | Put those three together |
| `scanning` | From sets back to bounds and guards |
| `lifetimes` | How small a temporary can be |
"""
