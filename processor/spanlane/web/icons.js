// Line icons, drawn here so that they need no font.

const PATHS = {
  lanes: "M4 6h10M9 12h11M6 18h8",
  close: "M6 6l12 12M18 6L6 18",
  arrow: "M4 12h16M14 6l6 6-6 6",
  chevron: "M9 6l6 6-6 6",
  check: "M5 13l4 4L19 7",
  alert: "M12 4L2.5 20h19zM12 10v4M12 17v.1",
  tool: "M8 8l-4 4 4 4M16 8l4 4-4 4",
  data: "M5 6c0-4 14-4 14 0s-14 4-14 0v12c0 4 14 4 14 0V6M5 12c0 4 14 4 14 0",
  route: "M12 21v-8L6 7M12 13l6-6M5 11V6h5M19 11V6h-5",
};
const EMBLEMS = [
  "M12 3l9 9-9 9-9-9z",
  "M12 3l2.7 6.1 6.3.6-4.8 4.3 1.5 6.5L12 17l-5.7 3.5L7.8 14 3 9.7l6.3-.6z",
  "M13 3L5 14h6l-1 7 9-11h-6z",
  "M12 3l8 4.5v9L12 21l-8-4.5v-9z",
  "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10z",
  "M12 4l9 16H3z",
  "M5 19C3 8 10 4 20 4c0 10-4 17-15 15zM5 19l8-8",
  "M12 3c9 10 7 18 0 18S3 13 12 3z",
  "M6 21V4h13l-3 4.5 3 4.5H6",
  "M12 3l8 3c0 8-2 12-8 15-6-3-8-7-8-15z",
  "M4 12a8 8 0 1 0 16 0 8 8 0 1 0-16 0M12 12v.1",
  "M5 5h14v14H5z",
];

export function drawing(path) {
  const [svg, shape] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  shape.setAttribute("d", path);
  svg.append(shape);
  return svg;
}

export const icon = (name) => drawing(PATHS[name]);

/** The icon of a run's nth agent: a shape while they last, then its number. */
export const emblem = (n) => (n < EMBLEMS.length ? drawing(EMBLEMS[n]) : String(n + 1));
