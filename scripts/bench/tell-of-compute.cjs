// Loaded into a function, to say when asked how much of Compute Engine's client it has loaded.
process.on("SIGUSR2", () => {
  const files = Object.keys(require.cache).filter((path) => path.includes("@google-cloud/compute"));
  console.log(`Compute files: ${files.length}`);
});
