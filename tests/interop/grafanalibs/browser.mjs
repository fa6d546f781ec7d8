// The libraries use these globals of a browser.

globalThis.navigator ??= { language: "en-US", languages: ["en-US"] };
globalThis.window = Object.assign(globalThis, {
  __grafanaSceneContext: {},
  addEventListener() {},
  location: new URL("http://grafana.invalid/"),
});
