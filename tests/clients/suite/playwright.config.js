export default {
  fullyParallel: true,
  workers: 2,
  reporter: [["junit", { outputFile: `${process.cwd()}/suite.xml` }]],
  outputDir: `${process.cwd()}/results`,
  use: {
    baseURL: process.env.SITE,
    extraHTTPHeaders: { "Content-Language": "configured" },
    launchOptions: { executablePath: process.env.HEADLESS_SHELL },
  },
};
