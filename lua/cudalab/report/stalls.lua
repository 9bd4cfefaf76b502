--- What a warp in each state is waiting for, by Nsight's names.

return {
  barrier = "the other warps, at a barrier",
  branch_resolving = "the target of a branch",
  drain = "its stores, before it exits",
  imc_miss = "the constant cache",
  lg_throttle = "room in the queue of global and local accesses",
  long_scoreboard = "a load from global or local memory",
  math_pipe_throttle = "a busy arithmetic pipe",
  membar = "a memory fence",
  mio_throttle = "room in the queue of shared accesses and special functions",
  no_instruction = "the instruction cache",
  not_selected = "its turn; it is ready",
  selected = "nothing; it is issuing",
  short_scoreboard = "shared memory or a special function",
  tex_throttle = "room in the texture queue",
  wait = "an instruction of fixed latency",
}
