/* Fills two gaps in Wine 8. It is built as bcryptprimitives.dll, which the binary loads for the first of them. */
#include <windows.h>

#include <ntsecapi.h>
#include <signal.h>

/* Rust's standard library takes its random bytes from this. */
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *buffer, SIZE_T length) {
    return RtlGenRandom(buffer, (ULONG)length);
}

typedef void (*Handler)(int);

/* signal-hook asks for the current handler with SIG_GET. Wine would install that constant, and later call it. */
static Handler signal_with_get(int number, Handler handler) {
    Handler current = signal(number, handler == SIG_GET ? SIG_IGN : handler);
    if (handler == SIG_GET) signal(number, current);
    return current;
}

/* Points the program's import of signal() at the function above. */
BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved) {
    if (reason != DLL_PROCESS_ATTACH) return TRUE;
    BYTE *program = (BYTE *)GetModuleHandleW(NULL);
    IMAGE_NT_HEADERS *headers = (IMAGE_NT_HEADERS *)(program + ((IMAGE_DOS_HEADER *)program)->e_lfanew);
    IMAGE_DATA_DIRECTORY table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IAT];
    void **imports = (void **)(program + table.VirtualAddress);
    void *original = GetProcAddress(GetModuleHandleW(L"msvcrt.dll"), "signal");
    DWORD protection;
    VirtualProtect(imports, table.Size, PAGE_READWRITE, &protection);
    for (size_t at = 0; at < table.Size / sizeof *imports; at++) {
        if (imports[at] == original) imports[at] = signal_with_get;
    }
    return TRUE;
}
