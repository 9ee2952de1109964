// Numbers and times as people read them.

export const NONE = "–";

export const number = (value) => value.toLocaleString("en");
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const tokens = (count) => (count ? number(count) : NONE);

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const [whole, minutes] = [Math.round(seconds), Math.round(seconds / 60)];
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** A run's working time is recorded when it stops, so that of a live one is worked out, or is a lower bound. */
export function runDuration(run) {
  if (run.status === "running" && !run.seconds) return duration(Date.now() / 1000 - run.started);
  const isOpen = run.status === "running" || run.status === "interrupted";
  return run.seconds ? `${isOpen ? "over " : ""}${duration(run.seconds)}` : NONE;
}

export function cost(dollars) {
  if (dollars == null) return NONE;
  if (dollars > 0 && dollars < 0.0001) return "<$0.0001";
  return `$${dollars.toFixed(dollars < 1 ? 4 : 2)}`;
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const CALENDAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

export function moment(seconds) {
  const [date, today, yesterday] = [new Date(seconds * 1000), new Date(), new Date()];
  yesterday.setDate(today.getDate() - 1);
  const day = { [today.toDateString()]: "Today", [yesterday.toDateString()]: "Yesterday" }[
    date.toDateString()
  ];
  return `${day ?? CALENDAR.format(date)}, ${CLOCK.format(date)}`;
}
