// Numbers and times as people read them.

export const NONE = "–";

const formatter = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? NONE : format(value).replace("-", "−"));
};

export const whole = formatter({ maximumFractionDigits: 0 });
export const percent = formatter({ style: "percent" });
export const signedPercent = formatter({ style: "percent", signDisplay: "exceptZero" });
export const twoPlaces = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2, signDisplay: "negative" });

const plain = formatter({ maximumSignificantDigits: 5 });
const compact = formatter({ maximumSignificantDigits: 5, notation: "compact" });
const scientific = formatter({ maximumSignificantDigits: 3, notation: "scientific" });

export function number(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return scientific(value);
  return size >= 1e5 ? compact(value) : plain(value);
}

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export const seconds = (stamp) => Date.parse(stamp) / 1000;

/** A stamp in the series' own zone, without a time of day if that is midnight. */
export const wallTime = (stamp) => stamp.replace(/(T[\d:.]+).*/, "$1").replace("T00:00:00", "").replace("T", " ");

const UNITS = { year: 31_556_952, month: 2_629_746, day: 86_400, hour: 3600, minute: 60, second: 1 };
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

export function ago(stamp) {
  if (!stamp) return NONE;
  const offset = seconds(stamp) - Date.now() / 1000;
  if (Math.abs(offset) < 10) return "just now";
  const [unit, length] = Object.entries(UNITS).find(([, each]) => Math.abs(offset) >= each);
  return relative.format(Math.trunc(offset / length), unit);
}
