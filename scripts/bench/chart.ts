import type { Times } from "./race.ts";
import { inSeconds } from "./table.ts";

const [WIDTH, LABELS, LONGEST_BAR, LINE] = [720, 160, 480, 22];
const [OURS, OTHERS] = ["#0b7285", "#adb5bd"];

/** Bars of the medians, as SVG. Each group has a scale of its own, which starts at zero. */
export function chartOf(groups: ReadonlyMap<string, Times>): string {
  const lines = [...groups].flatMap(([title, times]) => {
    const tools = [...times.samples.keys()];
    const slowest = Math.max(...tools.map((tool) => times.medianOf(tool)));
    const bars = tools.map((tool, index) => {
      const length = Math.round((LONGEST_BAR * times.medianOf(tool)) / slowest);
      return `<text x="${LABELS - 8}" text-anchor="end">${tool.name}</text>
    <rect x="${LABELS}" y="-12" width="${length}" height="16" fill="${index === 0 ? OURS : OTHERS}"/>
    <text x="${LABELS + length + 6}">${inSeconds(times.medianOf(tool))}</text>`;
    });
    return [`<text x="12" font-weight="bold">${title}</text>`, ...bars, ""];
  });
  const placed = lines.map(
    (line, index) => line && `  <g transform="translate(0 ${(index + 1) * LINE})">\n    ${line}\n  </g>\n`,
  );
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${lines.length * LINE}" font-family="sans-serif" font-size="13">
  <rect width="100%" height="100%" fill="white"/>
${placed.join("")}</svg>
`;
}
