export function install(folder: string, what: string): void;
