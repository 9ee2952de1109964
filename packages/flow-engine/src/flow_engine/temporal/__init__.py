"""Run workflows across machines, on Temporal. It needs the `temporal` extra; local runs never import it.

| Side     | Modules                                                                             |
|----------|-------------------------------------------------------------------------------------|
| client   | `execution` starts a run, `following` waits for it, `records` reads runs            |
| workflow | `workflows` drives a `stretch`, which holds the engine's own pure `Run`              |
| worker   | `worker` polls, `activities` answers, `sites` and `performing` do the nodes' work    |
|          | `witness` notices a signal that has cut that work short                             |
| between  | `messages` and `jobs` say what is sent, and `shelf` keeps large values out of it     |
"""
