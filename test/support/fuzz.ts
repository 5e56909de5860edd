/**
 * fast-check's parameters for a property test. The seed is fixed, so that a run passes or fails every time.
 * FUZZ_SEED gives other cases, and FUZZ_RUNS more of them.
 */
export const fuzzing = (usualRuns) => ({
  seed: Number(process.env.FUZZ_SEED ?? 1),
  numRuns: Number(process.env.FUZZ_RUNS ?? usualRuns),
});
