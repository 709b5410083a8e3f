// Keeps a view current for as long as it is shown.

const PAUSE_MS = 2000;

function report(text) {
  const notice = document.getElementById("problem");
  notice.textContent = text;
  notice.hidden = !text;
}

/**
 * Call `refresh(signal)` now and after each pause, until `leaving` is aborted. A hidden tab asks for nothing.
 * Returns a function that refreshes at once, and drops the answers still under way.
 */
export function keepCurrent(refresh, leaving) {
  let timer, round;

  function stop() {
    clearTimeout(timer);
    round?.abort();
  }

  async function run() {
    stop();
    if (leaving.aborted) return;
    const { signal } = (round = new AbortController());
    const problem = await refresh(signal).then(
      () => "",
      (error) => error.message,
    );
    if (signal.aborted) return;
    report(problem);
    if (!document.hidden) timer = setTimeout(run, PAUSE_MS);
  }

  document.addEventListener("visibilitychange", () => document.hidden || run(), { signal: leaving });
  leaving.addEventListener("abort", () => {
    stop();
    report("");
  });
  run();
  return run;
}
