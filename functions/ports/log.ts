export type LogLevel = "debug" | "info" | "warning" | "error";

export type Log = (level: LogLevel, message: string, fields?: Readonly<Record<string, string>>) => void;
