// Keeps 100 MB of uploads, and ends.
using System.Collections.Generic;

namespace Growing
{
    class Upload { public string Name; public byte[] Bytes = new byte[1000]; }

    static class Program
    {
        static readonly List<Upload> Uploads = new List<Upload>();

        static void Main()
        {
            for (int i = 0; i < 100000; i++)
                Uploads.Add(new Upload { Name = "upload-" + i });
        }
    }
}
